/*
 * The stored form of an id: a byte that names the form, then the id. One made of hex digits alone
 * is packed two digits to a byte, which also makes it match in either letter case.
 */
#pragma once

#include "proto/buffer.h"

/* The longest id or segment name, whatever limits.key says: stored items have 16-bit sizes. */
enum { MAX_NAME_SIZE = 65000, MAX_STORED_ID_SIZE = MAX_NAME_SIZE + 1 };

/* Writes at most `id.size + 1` bytes, and returns them. */
struct text id_encode(char *out, struct text id);

bool id_is_hex(struct text stored);

/* Whether id_encode gives this for some id. It has at least two bytes. */
bool id_is_well_formed(struct text stored);

/* Hex digits come back in lower case. */
void id_append_text(struct buffer *out, struct text stored);
void id_append_json(struct buffer *out, struct text stored);

/* For an id that is a number such as 001: the stored form of its value, 1, which lies in `scratch`.
 * Empty if the id is that value already, or if `scratch` has failed. */
struct text id_of_value(struct text stored, struct buffer *scratch);

/* It must never change, since stored files are sorted by it. */
uint32_t id_hash(struct text stored);
