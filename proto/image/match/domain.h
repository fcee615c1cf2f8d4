/* Gives a domain name its one spelling: lower case, punycode, and no final dot. */
#pragma once

#include "proto/buffer.h"

/* The first label may be "*". False if it is no such name; `out` may then have grown. */
bool domain_append(struct buffer *out, struct text name);
