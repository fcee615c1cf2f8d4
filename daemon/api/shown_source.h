/*
 * A definition is shown without the password and query of its `source`, and gets them back when it
 * returns. All else stays byte for byte, since jansson would respell the numbers of a `map`.
 */
#pragma once

#include "proto/buffer.h"

void shown_source_hide(struct buffer *out, struct text definition);

/* Appends `edited`, with the source of `stored` if its own is just how that one was shown. */
void shown_source_restore(struct buffer *out, struct text edited, struct text stored);
