/* A cluster's servers in one spelling, for the identity of a source. */
#pragma once

#include "proto/buffer.h"

/* Adds a server to a list that starts as an empty buffer. `host` may be a socket's folder. */
void servers_add(struct buffer *servers, struct text host, unsigned long port);

/* Appends each server once, in sorted order, and frees the list. */
void servers_finish(struct buffer *servers, struct buffer *identity);
