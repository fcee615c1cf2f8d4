#include "daemon/reader/xlsx/styles.h"

#include <stdlib.h>

/* The formats that ECMA-376 numbers, so that a workbook does not spell them out. */
static const struct built_in_formats {
    uint32_t first;
    uint32_t last;
    enum number_kind kind;
} built_in[] = {
    {14, 17, NUMBER_DATE},      {18, 21, NUMBER_TIME},     {22, 22, NUMBER_TIMESTAMP},
    {27, 31, NUMBER_DATE},      {32, 35, NUMBER_TIME},     {36, 36, NUMBER_DATE},
    {45, 45, NUMBER_TIME},      {46, 46, NUMBER_DURATION}, {47, 47, NUMBER_TIME},
    {50, 58, NUMBER_DATE},      {71, 74, NUMBER_DATE},     {75, 76, NUMBER_TIME},
    {77, 77, NUMBER_TIMESTAMP}, {78, 78, NUMBER_TIME},     {79, 79, NUMBER_DURATION},
    {80, 80, NUMBER_TIME},      {81, 81, NUMBER_DATE},
};

/* What the first section of a format's code holds. */
struct format_scan {
    bool has_date;
    bool has_time;
    bool has_m; /* months, unless there is a time */
    bool has_elapsed;
    bool is_not_padding;
    size_t zeros;
    size_t size;
    char *pattern;
};

static void add_to_pattern(struct format_scan *scan, char byte)
{
    if (scan->size + 1 < PATTERN_SIZE)
        scan->pattern[scan->size++] = byte;
    else
        scan->is_not_padding = true;
}

/* Brackets hold a colour, a locale, a currency, a condition or a unit of elapsed time. */
static void scan_brackets(struct format_scan *scan, const char *inside, size_t size)
{
    scan->has_elapsed |= size && strspn(inside, "hHmMsS") == size;
    scan->is_not_padding |= strchr("<>=", inside[0]) || (inside[0] == '$' && inside[1] != '-');
}

static void scan_symbol(struct format_scan *scan, char symbol)
{
    scan->has_date |= strchr("yYdD", symbol) != NULL;
    scan->has_time |= strchr("hHsS", symbol) != NULL;
    scan->has_m |= symbol == 'm' || symbol == 'M';
    scan->is_not_padding |= strchr("#?.,%/Ee@$", symbol) != NULL;
    scan->zeros += symbol == '0';
    add_to_pattern(scan, symbol == '0' ? PATTERN_DIGIT : symbol);
}

static void classify(struct number_format *format, const char *code)
{
    struct format_scan scan = {.pattern = format->pattern};
    while (*code && *code != ';') {
        char symbol = *code++;
        if (symbol == '"' || symbol == '[') {
            size_t size = strcspn(code, symbol == '"' ? "\"" : "]");
            if (symbol == '[')
                scan_brackets(&scan, code, size);
            for (size_t i = 0; symbol == '"' && i < size; i++)
                add_to_pattern(&scan, code[i]);
            code += size + (code[size] != '\0');
        } else if (symbol == '\\' && *code) {
            add_to_pattern(&scan, *code++);
        } else if ((symbol == '_' || symbol == '*') && *code) {
            /* These make room as wide as the next character, or fill the cell with it. */
            for (code++; (*code & 0xC0) == 0x80;)
                code++;
        } else {
            scan_symbol(&scan, symbol);
        }
    }
    if (scan.has_elapsed)
        format->kind = NUMBER_DURATION;
    else if (scan.has_time)
        format->kind = scan.has_date ? NUMBER_TIMESTAMP : NUMBER_TIME;
    else if (scan.has_date || scan.has_m)
        format->kind = NUMBER_DATE;
    else if (scan.zeros > 1 && !scan.is_not_padding)
        format->kind = NUMBER_PADDED;
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t first = ((const struct number_format *)a)->id;
    uint32_t second = ((const struct number_format *)b)->id;
    return (first > second) - (first < second);
}

static struct number_format format_numbered(const struct cell_styles *styles, uint32_t id)
{
    struct number_format format = {.id = id};
    const struct number_format *defined =
        styles->format_count ? bsearch(&format, styles->formats.data, styles->format_count,
                                       sizeof format, compare_ids)
                             : NULL;
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        if (id >= built_in[i].first && id <= built_in[i].last)
            format.kind = built_in[i].kind;
    }
    return defined ? *defined : format;
}

static bool append(struct region *list, size_t *count, struct number_format format,
                   struct error *err)
{
    if (!region_reserve(list, (*count + 1) * sizeof format, err))
        return false;
    ((struct number_format *)list->data)[(*count)++] = format;
    return true;
}

/* Other lists, for named styles and conditional formatting, have elements of the same names. */
static bool on_open(struct part_handler *handler, const char *name, const char **attributes,
                    struct error *err)
{
    struct cell_styles *styles = CONTAINER_OF(handler, struct cell_styles, handler);
    uint32_t id = (uint32_t)part_number(part_attribute(attributes, "numFmtId"));
    styles->in_formats |= strcmp(name, "numFmts") == 0;
    styles->in_styles |= strcmp(name, "cellXfs") == 0;
    if (styles->in_styles && strcmp(name, "xf") == 0) {
        if (!styles->count && styles->format_count)
            qsort(styles->formats.data, styles->format_count, sizeof(struct number_format),
                  compare_ids);
        return append(&styles->styles, &styles->count, format_numbered(styles, id), err);
    }
    if (!styles->in_formats || strcmp(name, "numFmt") != 0)
        return true;
    struct number_format format = {.id = id};
    classify(&format, part_attribute(attributes, "formatCode") ?: "");
    return append(&styles->formats, &styles->format_count, format, err);
}

static bool on_close(struct part_handler *handler, const char *name, struct error *err)
{
    (void)err;
    struct cell_styles *styles = CONTAINER_OF(handler, struct cell_styles, handler);
    if (strcmp(name, "numFmts") == 0)
        styles->in_formats = false;
    if (strcmp(name, "cellXfs") == 0)
        styles->in_styles = false;
    return true;
}

bool cell_styles_read(struct cell_styles *styles, struct archive_members *members,
                      const struct archive_member *part, struct error *err)
{
    *styles = (struct cell_styles){.handler = {.open = on_open, .close = on_close}};
    return part_read(members, part, &styles->handler, err);
}

void cell_styles_free(struct cell_styles *styles)
{
    region_free(&styles->handler.text);
    region_free(&styles->formats);
    region_free(&styles->styles);
}
