/*
 * Builds tables from rows written as "id=a;n=#001;list=@[1,2];gone=~;empty=_", where # marks a
 * bare number, @ other JSON, ~ null and _ a blank cell. Text that is returned lasts until the
 * fixture's next call.
 */
#pragma once

#include "daemon/build/rows/builder.h"

#define NAMES(...)                                                                                 \
    ((struct name_list){(const char *const[]){__VA_ARGS__},                                        \
                        COUNT_OF(((const char *const[]){__VA_ARGS__}))})
#define ROWS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Set `rules`, and `limits` if the defaults will not do. */
struct fixture {
    struct row_rules rules;
    struct limits limits;
    unsigned cores;
    const char *folder; /* to build on disk */

    struct builder *builder;
    bool file_open;
    uint64_t line;
    struct error err;

    struct layer_stack base;
    struct layer_stack stack;
    size_t size;
    struct skipped counts;
    struct image *table;

    struct buffer out;
    struct buffer scratch;
};

/* A build starts by itself, in a file called "t". "> NAME" starts a file, and "- KEY" removes. */
bool fixture_add(struct fixture *fixture, const char *row);
bool fixture_addf(struct fixture *fixture, const char *format, ...) PRINTF_LIKE(2, 3);
bool fixture_finish(struct fixture *fixture);
bool fixture_build(struct fixture *fixture, const char *const *rows);

/* Start the next build on the finished table: as an increment, or as the whole table again. */
bool fixture_reseed(struct fixture *fixture);
bool fixture_replace(struct fixture *fixture);

/* The answer to a lookup, or "miss". */
const char *fixture_get(struct fixture *fixture, const char *key);
const char *fixture_get_parts(struct fixture *fixture, const char *first, const char *second);
/* `columns` has commas between names; a single name gives the bare value. */
const char *fixture_get_columns(struct fixture *fixture, const char *key, const char *columns);

/* Each with spaces between. */
const char *fixture_keys(struct fixture *fixture);
const char *fixture_columns(struct fixture *fixture);
const char *fixture_reverse(struct fixture *fixture, const char *value);

/* Frees all but the rules, limits and error, so the fixture can build again. */
void fixture_clear(struct fixture *fixture);
