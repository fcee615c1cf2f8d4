#include "daemon/reader/json/path.h"

#include "proto/names.h"

static bool names_match(struct text a, struct text b, bool loosely)
{
    return text_equal(a, b) || (loosely && name_matches_loosely(a, b));
}

static bool enters(struct text path, struct text name, bool loosely, struct text *rest)
{
    for (size_t dot = 0; dot < path.size; dot++) {
        if (path.data[dot] == '.' && names_match((struct text){path.data, dot}, name, loosely)) {
            *rest = (struct text){path.data + dot + 1, path.size - dot - 1};
            return true;
        }
    }
    return false;
}

bool json_path_enters(struct text path, struct text name, struct text *rest)
{
    return enters(path, name, true, rest);
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes a part of the path, which is a setting. */
static bool find(struct text object, struct text path, bool loosely, struct scanned *found,
                 struct buffer spare)
{
    struct scanner scanner = scanner_over(object);
    scanner.max_nesting = SCAN_DEEPEST;
    struct scanned member;
    struct scanned value;
    bool nested = false;
    if (!scan_take(&scanner, '{'))
        return false;
    for (bool first = true; scan_member(&scanner, first, &member) == SCAN_OK &&
                            scan_value(&scanner, &value) == SCAN_OK;
         first = false) {
        struct text name = scanned_text(&member, &spare);
        struct text rest;
        if (names_match(name, path, loosely)) {
            *found = value;
            return true;
        }
        if (!nested && value.kind == SCAN_OBJECT && enters(path, name, loosely, &rest))
            nested = find(value.text, rest, loosely, found, spare);
    }
    return nested;
}

bool json_path_find(struct text object, struct text path, struct scanned *found,
                    const struct buffer *scratch)
{
    struct buffer spare = {.data = scratch->data + scratch->size,
                           .capacity = scratch->capacity - scratch->size};
    return find(object, path, false, found, spare) || find(object, path, true, found, spare);
}
