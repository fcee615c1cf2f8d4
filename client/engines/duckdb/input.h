/* Reads a vector of DuckDB as liblookup's keys. */
#pragma once

#include "client/engines/duckdb/api.h"
#include "client/lookup.h"
#include "proto/buffer.h"

enum { SPELLING_SIZE = 48 };

struct input_vector {
    duckdb_logical_type logical_type;
    duckdb_type type;
    duckdb_type storage; /* differs from `type` for an enum, a decimal, a date or a timestamp */
    int scale;           /* how many of the stored integer's digits are a fraction */
    const void *data;    /* for an address, its 128 bits */
    const uint8_t *address_families;
    const uint64_t *validity;
    struct buffer labels; /* of char *: those of an enum that were spelled; check `failed` */
};

/* Fails for a type that is no key. `what` names the argument for the message. */
bool input_open(struct input_vector *input, duckdb_vector vector, const char *what,
                struct error *err);
/* Also after a failure, or on all zeros. */
void input_close(struct input_vector *input);

/* Whether input_integer gives every value. */
bool input_has_integers(const struct input_vector *input);
int64_t input_integer(const struct input_vector *input, idx_t row);

struct lookup_text input_spell(struct input_vector *input, idx_t row, char room[SPELLING_SIZE]);

/* Any type's value, which is not null, as text. */
static inline struct lookup_text input_text(struct input_vector *input, idx_t row,
                                            char room[SPELLING_SIZE])
{
    if (input->type != DUCKDB_TYPE_VARCHAR)
        return input_spell(input, row, room);
    struct text text = string_text((const duckdb_string_t *)input->data + row);
    return (struct lookup_text){text.data, text.size};
}
