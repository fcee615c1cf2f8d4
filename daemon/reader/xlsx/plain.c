#include "daemon/reader/xlsx/plain.h"

#include "proto/bytes.h"
#include "proto/utf8.h"

enum { DEEPEST = 8, IN_NAME = 1, IN_VALUE = 2, IN_TEXT = 4, ANYWHERE = 7 };

/* Where each ASCII character may stand. The NUL after the XML ends every loop. */
static const unsigned char places[256] = {
    ['\t' ... '\n'] = IN_TEXT,
    [' ' ... '!'] = IN_VALUE | IN_TEXT,
    ['"'] = IN_TEXT,
    ['#' ... '%'] = IN_VALUE | IN_TEXT,
    ['\'' ... '/'] = IN_VALUE | IN_TEXT,
    ['0' ... ':'] = ANYWHERE,
    [';'] = IN_VALUE | IN_TEXT,
    ['='] = IN_VALUE | IN_TEXT,
    ['?' ... '@'] = IN_VALUE | IN_TEXT,
    ['A' ... 'Z'] = ANYWHERE,
    ['[' ... '`'] = IN_VALUE | IN_TEXT,
    ['a' ... 'z'] = ANYWHERE,
    ['{' ... '~'] = IN_VALUE | IN_TEXT,
};

struct plain_scan {
    const char *at;
    char *strings;
    struct plain_token *token;
    const char **attribute;
    const char **last_attribute;
    struct text open[DEEPEST]; /* names with their prefixes */
    size_t depth;
};

/* The copy ends in NUL. It is no longer than the bytes taken and the delimiter beside them. */
ALWAYS_INLINE struct text copy_run(struct plain_scan *scan, unsigned place)
{
    const char *start = scan->strings;
    while (places[(unsigned char)*scan->at] & place)
        *scan->strings++ = *scan->at++;
    *scan->strings++ = '\0';
    return text_between(start, scan->strings - 1);
}

ALWAYS_INLINE bool take(struct plain_scan *scan, char byte)
{
    bool is_next = *scan->at == byte;
    scan->at += is_next;
    return is_next;
}

ALWAYS_INLINE struct text without_prefix(struct text name)
{
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == ':')
            return (struct text){name.data + i + 1, name.size - i - 1};
    }
    return name;
}

ALWAYS_INLINE bool scan_open_tag(struct plain_scan *scan)
{
    struct text name = copy_run(scan, IN_NAME);
    struct text local = without_prefix(name);
    if (!name.size || scan->depth == DEEPEST || scan->attribute >= scan->last_attribute)
        return false;
    *scan->token++ = (struct plain_token){PLAIN_OPEN, local, scan->attribute};
    while (take(scan, ' ') && places[(unsigned char)*scan->at] & IN_NAME) {
        *scan->attribute++ = copy_run(scan, IN_NAME).data;
        if (!take(scan, '=') || !take(scan, '"') || scan->attribute >= scan->last_attribute)
            return false;
        *scan->attribute++ = copy_run(scan, IN_VALUE).data;
        if (!take(scan, '"'))
            return false;
    }
    *scan->attribute++ = NULL;
    if (take(scan, '/'))
        *scan->token++ = (struct plain_token){PLAIN_CLOSE, local, NULL};
    else
        scan->open[scan->depth++] = name;
    return take(scan, '>');
}

ALWAYS_INLINE bool scan_close_tag(struct plain_scan *scan)
{
    if (!scan->depth)
        return false;
    struct text name = scan->open[--scan->depth];
    for (size_t i = 0; i < name.size; i++) {
        if (!take(scan, name.data[i]))
            return false;
    }
    *scan->token++ = (struct plain_token){PLAIN_CLOSE, without_prefix(name), NULL};
    return take(scan, '>');
}

ALWAYS_INLINE bool scan_text(struct plain_scan *scan, const char *end)
{
    const char *start = scan->at;
    for (size_t size = 1; size; scan->at += size) {
        while (places[(unsigned char)*scan->at] & IN_TEXT)
            scan->at++;
        size = *scan->at & 0x80 ? utf8_character_size(text_between(scan->at, end)) : 0;
    }
    *scan->token++ = (struct plain_token){PLAIN_TEXT, text_between(start, scan->at), NULL};
    return take(scan, '<');
}

size_t plain_element_scan(struct plain_element *element, struct text xml)
{
    struct plain_scan scan = {
        .at = xml.data,
        .strings = element->strings,
        .token = element->tokens,
        .attribute = element->attributes,
        .last_attribute = element->attributes + COUNT_OF(element->attributes) - 3,
    };
    do {
        if (scan.token + 3 > element->tokens + PLAIN_TOKENS ||
            !(take(&scan, '<') || scan_text(&scan, xml.data + xml.size)) ||
            !(take(&scan, '/') ? scan_close_tag(&scan) : scan_open_tag(&scan)))
            return 0;
    } while (scan.depth);
    element->count = (size_t)(scan.token - element->tokens);
    return (size_t)(scan.at - xml.data);
}
