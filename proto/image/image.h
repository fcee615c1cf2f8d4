/*
 * The read side of an image: a short stack of layers, each an immutable, position-independent block
 * of bytes, that together answer lookups. `struct image` is an opened view of it, with the same
 * operations for rows (rows/) and segments (segments/, always one layer). Any number of threads may
 * use a view at once. It does not own the bytes.
 */
#pragma once

#include <stdint.h>

#include "proto/buffer.h"
#include "proto/digest.h"
#include "proto/image/image_bytes.h"
#include "proto/image/match/rules.h"

/* Identifies a row within one image. */
typedef uint64_t row_id;
#define NO_ROW ((row_id)0)
#define NO_COLUMN UINT32_MAX

/* The most keys that one call of `find` takes. It is fastest with exactly this many. */
enum { IMAGE_WINDOW = 64 };

enum { MOST_LAYERS = 8 };

/* What a lookup answers with. */
struct projection {
    enum { PROJECT_ROW, PROJECT_COLUMN, PROJECT_COLUMNS } shape;
    const uint32_t *columns;
    size_t count;
};

/* Where a walk over all rows stands; starts as zeros. */
struct row_cursor {
    uint64_t part; /* a layer or a stripe */
    uint64_t position;
    uint64_t checked; /* the blocks before this offset have been checked */
};

/* Where a walk over the rows that have one value stands. */
struct reverse_cursor {
    struct reverse_run {
        row_id head;
        uint64_t position;
        uint64_t end;
    } runs[MOST_LAYERS];
};

/* Where a walk over one row's cells stands; starts as zeros. */
struct cell_cursor {
    size_t offset;
    uint32_t slot;
    uint32_t absent; /* how many columns after the one last asked for are known to be absent */
};

enum value_type {
    VALUE_ABSENT,
    VALUE_NULL,
    VALUE_STRING,
    VALUE_NUMBER,
    VALUE_BOOLEAN,
    VALUE_NESTED
};

struct typed_cell {
    enum value_type type;
    struct text text; /* a string's own text, without quotes or escapes; anything else's JSON */
};

struct image;
struct point;

/* Keys are passed as the client sent them; the image applies key_type and ignore_case, and matches
 * numbers by value. `scratch` is the caller's working space and is overwritten, so the keys must
 * lie elsewhere. If `scratch->failed` is set afterwards, the result must not be used. */
struct image_ops {
    /* The rows whose own keys these are. A lookup goes through image_match instead. */
    void (*find)(const struct image *image, const struct text *keys, size_t count, row_id *rows,
                 struct buffer *scratch);
    /* Takes one part for each key column. Other parts that join to the same text do not match. */
    row_id (*find_parts)(const struct image *image, const struct text *parts,
                         struct buffer *scratch);

    /* Unless match_is_exact: the rows that answer these questions. It returns how many could not
     * be read. If image_takes_points, each has a point; without `points` that is now, for a time.
     */
    size_t (*match)(const struct image *image, const struct text *keys, const struct point *points,
                    size_t count, row_id *rows, struct buffer *scratch);
    /* The same for a key of several columns, with a part for each but those of the range. */
    row_id (*match_parts)(const struct image *image, const struct text *parts,
                          const struct point *point, struct buffer *scratch);

    /* NO_ROW after the last. */
    row_id (*next)(const struct image *image, struct row_cursor *cursor, struct buffer *scratch);

    /* Appends the key as the file spells it, parts joined, not escaped. */
    void (*write_key)(const struct image *image, row_id row, struct buffer *out);
    /* Appends a column's JSON, a key column's too. False, with nothing written, if the row lacks
     * it. Under `collect`, any but a key column is an array with an element for each file row.
     * Through `cursor`, columns that are asked for in order take one pass over the row. */
    bool (*write_cell)(const struct image *image, row_id row, uint32_t column,
                       struct cell_cursor *cursor, struct buffer *out);
    /* The same cell, typed. Its text lies in the image or in `scratch`. */
    struct typed_cell (*read_cell)(const struct image *image, row_id row, uint32_t column,
                                   struct cell_cursor *cursor, struct buffer *scratch);
    /* Appends a lookup's JSON. Under `collect`, an array with an answer for each file row. */
    void (*write_answer)(const struct image *image, row_id row, const struct projection *projection,
                         struct buffer *out);

    /* Only if `reversible`. For each of up to IMAGE_WINDOW values (a string's text, anything else's
     * JSON, or an element of an array), starts a walk over the rows that have it. They come sorted
     * by key, then NO_ROW. */
    void (*reverse_find)(const struct image *image, const struct text *values, size_t count,
                         struct reverse_cursor *cursors, struct buffer *scratch);
    row_id (*reverse_next)(const struct image *image, struct reverse_cursor *cursor,
                           struct buffer *scratch);

    void (*close)(struct image *image);
};

struct image {
    const struct image_ops *ops;
    uint64_t rows;
    const struct text *column_names; /* the key columns come first */
    uint32_t column_count;
    uint32_t key_count; /* with those of a range */
    struct match_rules matching;
    uint32_t value_column; /* or NO_COLUMN: a lookup gives the row */
    struct text key_separator;
    bool reversible;
    uint64_t deleted_depth; /* how many deleted ranges a lookup may have to pass over */
    size_t layer_count;
    struct image_bytes *layers[MOST_LAYERS]; /* the base comes first */
};

/* How many key columns a question names. With none, the question is a point of the range. */
static inline uint32_t image_asked_columns(const struct image *image)
{
    return image->key_count - image->matching.range_parts;
}

/* Whether a question has a point besides its key. */
static inline bool image_takes_points(const struct image *image)
{
    return image->matching.range_parts && image_asked_columns(image);
}

/* The rows that a lookup answers with, in any table. Returns how many keys could not be read. */
static inline size_t image_match(const struct image *image, const struct text *keys,
                                 const struct point *points, size_t count, row_id *rows,
                                 struct buffer *scratch)
{
    if (!match_is_exact(&image->matching))
        return image->ops->match(image, keys, points, count, rows, scratch);
    image->ops->find(image, keys, count, rows, scratch);
    return 0;
}

/* Whether some of its pages may be on disk, so that it has to be read on a worker. */
static inline bool image_may_block(const struct image *image)
{
    bool on_disk = false;
    for (size_t i = 0; i < image->layer_count; i++)
        on_disk |= atomic_load_explicit(&image->layers[i]->on_disk, memory_order_relaxed);
    return on_disk;
}

/* Call it after reading, and before using what was read. Fails with ERROR_DISK. */
bool image_check_intact(const struct image *image, struct error *err);

/* The column with exactly this name, else the only one that matches loosely, else NO_COLUMN. */
uint32_t image_column(const struct image *image, struct text name);

/* The type of strict JSON that is not a string. */
enum value_type image_json_type(struct text json);

/* The cell whose strict JSON is all that `json` holds. A string's text is put after that. */
struct typed_cell image_cell_of_json(struct buffer *json);

/* A `read_cell` for any image, by way of its `write_cell`. */
struct typed_cell image_read_written_cell(const struct image *image, row_id row, uint32_t column,
                                          struct cell_cursor *cursor, struct buffer *scratch);

/* Opens a rows image. The layers must outlive the view, which `close` frees. They may also be the
 * upper ones of a stack alone, which is how those are merged. */
struct image *row_image_open(struct image_bytes *const *layers, size_t count, struct error *err);

/* Checks every byte of a rows layer that came from elsewhere. One that passes is safe to open and
 * read, and answers with valid JSON and UTF-8. It must start on a cache line. */
bool row_image_check(struct text layer, struct error *err);

/* A digest of a rows image's columns, its key rules and its rows in any order. */
struct digest row_image_digest(const struct image *image);
