/* Recognises unreadable files by their first bytes, so that the error can say what they are. */
#pragma once

#include "proto/error.h"

enum { SIGNATURE_SIZE = 272 };

/* `start` is the first SIGNATURE_SIZE bytes, or all there are. Failures are ERROR_BAD_DATA. */
bool signature_check(const char *name, struct text start, bool transcoded, struct error *err);
