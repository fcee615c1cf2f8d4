/* Borrowed bytes with a length. They need not end in NUL and may hold one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline struct text text_between(const char *start, const char *end)
{
    return (struct text){start, (size_t)(end - start)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equal(text, text_of(string));
}

/* Takes the first byte off `rest` if it is one of `choices`. */
static inline bool text_take_any(struct text *rest, const char *choices)
{
    if (!rest->size || !rest->data[0] || !strchr(choices, rest->data[0]))
        return false;
    *rest = (struct text){rest->data + 1, rest->size - 1};
    return true;
}

/* For the ASCII names of protocols. */
static inline bool text_equal_ignoring_case(struct text a, struct text b)
{
    return a.size == b.size && strncasecmp(a.data, b.data, b.size) == 0;
}

/* Byte order, like memcmp. */
int text_compare(struct text a, struct text b);
bool text_starts_with(struct text text, const char *prefix);
bool text_ends_with(struct text text, const char *suffix);

/* Without the spaces and tabs at either end. */
struct text text_trim(struct text text);

/* Without the UTF-8 byte order mark that may start it. */
struct text text_without_bom(struct text text);

/* Takes the piece before the next `separator` off `rest`. False once the last piece is taken. */
bool text_split(struct text *rest, char separator, struct text *piece);
