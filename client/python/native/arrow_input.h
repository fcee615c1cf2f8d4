/* Reading a column that another library has handed over through Arrow's C interfaces. */
#pragma once

#include "client/python/native/call.h"

#include "client/python/native/arrow_abi.h"

enum arrow_kind {
    ARROW_NULL,
    ARROW_TEXT,
    ARROW_TEXT_VIEW,
    ARROW_SIGNED,
    ARROW_UNSIGNED,
    ARROW_BOOLEAN,
    ARROW_FLOAT,
    ARROW_DECIMAL,
    ARROW_UUID,
    ARROW_DATE,
    ARROW_TIMESTAMP,
    ARROW_STRUCT,
    ARROW_LIST,
    ARROW_LIST_VIEW,
    ARROW_FIXED_LIST,
};

struct arrow_type {
    enum arrow_kind kind;
    int width;     /* in bytes, of a value or an offset */
    int64_t scale; /* digits of a fraction, units in a day or second, or a fixed list's length */
    bool is_utc;
    bool is_encoded; /* the values are indices into a dictionary of children[0] */
    const char *name;
    size_t child_count;
    struct arrow_type *children;
};

struct arrow_input {
    struct arrow_schema schema;
    struct arrow_type type;
    struct buffer chunks; /* of struct arrow_array */
    int64_t length;
    size_t chunk; /* where the next row is */
    int64_t row;
};

/* A value that is not null. `index` includes the array's offset. */
struct arrow_value {
    const struct arrow_type *type;
    const struct arrow_array *array;
    int64_t index;
};

/* Takes over a stream's capsule, or an array's pair of capsules. Close it also after a failure. */
bool arrow_input_open(struct arrow_input *input, PyObject *capsules);
void arrow_input_close(struct arrow_input *input);

static inline const struct arrow_type *arrow_decoded(const struct arrow_type *type)
{
    while (type->is_encoded)
        type = type->children;
    return type;
}

static inline bool arrow_bit(const void *bits, int64_t index)
{
    return ((const uint8_t *)bits)[index >> 3] >> (index & 7) & 1;
}

static inline int64_t arrow_integer(const struct arrow_type *type, const void *data, int64_t index)
{
    bool is_signed = type->kind != ARROW_UNSIGNED;
    switch (type->width) {
    case 8:
        return ((const int64_t *)data)[index];
    case 4:
        return is_signed ? (int64_t)((const int32_t *)data)[index]
                         : ((const uint32_t *)data)[index];
    case 2:
        return is_signed ? ((const int16_t *)data)[index] : ((const uint16_t *)data)[index];
    default:
        return is_signed ? ((const int8_t *)data)[index] : ((const uint8_t *)data)[index];
    }
}

/* Finds a row's value, through any dictionary. False if it is null. */
static inline bool arrow_find(const struct arrow_type *type, const struct arrow_array *array,
                              int64_t row, struct arrow_value *value)
{
    for (;; type = type->children, array = array->dictionary) {
        row += array->offset;
        if (type->kind == ARROW_NULL ||
            (array->null_count && array->buffers[0] && !arrow_bit(array->buffers[0], row)))
            return false;
        if (!type->is_encoded)
            break;
        row = arrow_integer(type, array->buffers[1], row);
    }
    *value = (struct arrow_value){type, array, row};
    return true;
}

/* The same for the next row, which must exist. */
static inline bool arrow_input_next(struct arrow_input *input, struct arrow_value *value)
{
    const struct arrow_array *chunks = (const struct arrow_array *)input->chunks.data;
    for (; input->row == chunks[input->chunk].length; input->chunk++)
        input->row = 0;
    return arrow_find(&input->type, &chunks[input->chunk], input->row++, value);
}

static inline bool arrow_is_text(const struct arrow_type *type)
{
    return type->kind == ARROW_TEXT || type->kind == ARROW_TEXT_VIEW;
}

static inline struct lookup_text arrow_text(const struct arrow_value *value)
{
    const void **buffers = value->array->buffers;
    if (value->type->kind == ARROW_TEXT) {
        int64_t start = arrow_integer(value->type, buffers[1], value->index);
        size_t size = (size_t)(arrow_integer(value->type, buffers[1], value->index + 1) - start);
        return (struct lookup_text){size ? (const char *)buffers[2] + start : "", size};
    }
    /* A view is a size, and then either the text or its start, its buffer and its offset. */
    enum { LONGEST_INLINE = 12 };
    const int32_t *view = (const int32_t *)buffers[1] + 4 * value->index;
    const char *data = view[0] <= LONGEST_INLINE ? (const char *)(view + 1)
                                                 : (const char *)buffers[2 + view[2]] + view[3];
    return (struct lookup_text){data, (size_t)view[0]};
}

/* The rows of a list's child array that are its elements. */
void arrow_list_rows(const struct arrow_value *list, int64_t *first, int64_t *end);
