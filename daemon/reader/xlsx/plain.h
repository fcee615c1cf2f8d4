/*
 * A fast path beside expat, which would take most of a load. Nearly every row and string of a
 * workbook is plain XML: tags, attributes in double quotes, and text without references.
 */
#pragma once

#include "proto/text.h"

enum plain_kind { PLAIN_OPEN, PLAIN_CLOSE, PLAIN_TEXT };

struct plain_token {
    enum plain_kind kind;
    struct text text;        /* a tag's name ends in NUL, and lacks its prefix */
    const char **attributes; /* as expat gives them */
};

enum { PLAIN_TOKENS = 2048, PLAIN_SIZE = 64 << 10 };

struct plain_element {
    struct plain_token tokens[PLAIN_TOKENS];
    size_t count;
    const char *attributes[2 * PLAIN_TOKENS];
    char strings[PLAIN_SIZE];
};

/*
 * Splits the element that starts `xml`, and returns its size. That is 0 unless it is all there,
 * well-formed and plain. `xml` is at most PLAIN_SIZE bytes of UTF-8, and a NUL follows it.
 */
size_t plain_element_scan(struct plain_element *element, struct text xml);
