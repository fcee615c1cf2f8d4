#include "client/ctl/columns.h"

#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

#include "client/ctl/output.h"

static size_t width_of(struct text text)
{
    size_t width = 0;
    for (size_t at = 0; at < text.size;) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.size - at), &character);
        if (size <= 0)
            break;
        width += (size_t)utf8proc_charwidth(character);
        at += (size_t)size;
    }
    return width;
}

void columns_add(struct text_columns *columns, const char *format, ...)
{
    char cell[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cell, sizeof cell, format, arguments);
    va_end(arguments);

    size_t start = columns->cells.size;
    append_printable(&columns->cells, text_of(cell));
    struct text all = buffer_text(&columns->cells);
    size_t width = width_of((struct text){all.data + start, all.size - start});
    if (width > columns->widths[columns->next])
        columns->widths[columns->next] = width;
    columns->next++;
    buffer_append_byte(&columns->cells, '\t');
}

void columns_end_row(struct text_columns *columns)
{
    if (!columns->cells.failed)
        columns->cells.data[columns->cells.size - 1] = '\n';
    columns->next = 0;
}

void columns_head(struct text_columns *columns, const char *names)
{
    for (struct text rest = text_of(names), name; text_split(&rest, ' ', &name);)
        columns_add(columns, "%.*s", (int)name.size, name.data);
    columns_end_row(columns);
}

void columns_print(struct text_columns *columns)
{
    output.failed |= columns->cells.failed;
    struct text rows = buffer_text(&columns->cells), row, cell;
    while (!output.failed && text_split(&rows, '\n', &row) && row.size) {
        int padding = 0;
        for (size_t i = 0; text_split(&row, '\t', &cell); i++) {
            if (cell.size) {
                buffer_printf(&output, "%*s%.*s", padding, "", (int)cell.size, cell.data);
                padding = 0;
            }
            padding += (int)(columns->widths[i] - width_of(cell)) + 2;
        }
        buffer_append_byte(&output, '\n');
    }
    buffer_free(&columns->cells);
}
