/* What columns.c and fields.c share. */
#pragma once

#include "daemon/build/rows/columns.h"

struct column {
    const char *setting; /* the name that the rules have for it, or NULL */
    struct buffer name;
    uint32_t number;
    uint32_t born;     /* in which file; 0 before the first */
    uint32_t used_in;  /* the latest file with a row that had it, or 0 */
    uint32_t taken_in; /* the latest file with a field that took it */
    uint32_t holder;   /* the field that had it in row `held_in` */
    uint64_t held_in;
};

bool columns_introduce(struct columns *columns, const char *setting, struct text name,
                       struct error *err);

/* A place in `known`, or NO_COLUMN. Only the first `loose_count` may match loosely. */
uint32_t columns_find(const struct columns *columns, struct text name, uint32_t loose_count);

/* Numbers the column. The first file to use it decides its spelling. */
bool columns_use(struct columns *columns, struct column *column, struct text name,
                 struct error *err);

bool columns_refuse_more(const struct columns *columns, struct error *err);
void columns_forget_fields(struct columns *columns);

/* Adds a name to a list for messages, if it is new there and the list is still short. */
void mentions_add(struct buffer *list, struct text name);
const char *mentions_text(struct buffer *list);

bool name_set(struct buffer *name, struct text text, struct error *err);

/* Room for one more. An array's capacity is its count rounded up to a power of two. */
bool array_make_room(void *array_pointer, uint32_t count, size_t element_size);
