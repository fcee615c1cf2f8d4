#include "daemon/reader/xlsx/sheet.h"

#include "daemon/reader/xlsx/numbers.h"
#include "proto/bytes.h"
#include "proto/vector.h"

enum { MOST_COLUMNS = 16384 }; /* up to XFD */

/* A cell's `t` attribute. */
enum stored_type { STORED_NUMBER, STORED_SHARED, STORED_TEXT, STORED_BOOLEAN, STORED_ERROR };

struct sheet_reading {
    struct part_handler handler; /* its text is that of the row's cells, but for shared strings */
    struct sheet_context *context;
    struct cell_grid *grid;
    bool is_probing;
    bool grid_failed; /* and so has named the workbook and the row */
    bool in_data;
    uint64_t row;
    uint64_t unreadable; /* cells that are errors, or formulas without a value */

    /* The text may move until the row ends, so until then a cell in it has NULL for `text.data`. */
    struct region cells;
    size_t count;
    uint64_t row_size;

    /* Of the current cell. */
    uint32_t columns; /* up to and including it */
    enum stored_type type;
    uint64_t style;
    bool has_formula;
    bool has_value;
    struct rich_text rich;
};

static bool is(const char *name, char letter)
{
    return name[0] == letter && !name[1];
}

static bool open_row(struct sheet_reading *sheet, const char **attributes, struct error *err)
{
    const char *given =
        attributes[0] && is(attributes[0], 'r') ? attributes[1] : part_attribute(attributes, "r");
    int64_t row = given ? part_number(given) : (int64_t)sheet->row + 1;
    if (row <= (int64_t)sheet->row)
        return part_damaged(err, "its rows are out of order");
    sheet->row = (uint64_t)row;
    sheet->count = sheet->row_size = sheet->columns = 0;
    sheet->handler.text_start = sheet->handler.text_size = 0;
    return true;
}

/* 1 for A7, and 27 for AA7. */
static uint32_t column_number(const char *reference)
{
    uint32_t number = 0;
    for (; (unsigned)((*reference | ' ') - 'a') < 26 && number <= MOST_COLUMNS; reference++)
        number = 26 * number + (uint32_t)((*reference | ' ') - 'a' + 1);
    return number;
}

/* The text types are str, inlineStr, and d for a date in ISO 8601. */
static enum stored_type type_named(const char *name)
{
    if (is(name, 's'))
        return STORED_SHARED;
    if (is(name, 'n'))
        return STORED_NUMBER;
    return is(name, 'b') ? STORED_BOOLEAN : is(name, 'e') ? STORED_ERROR : STORED_TEXT;
}

static bool open_cell(struct sheet_reading *sheet, const char **attributes, struct error *err)
{
    uint32_t columns = sheet->columns + 1;
    sheet->type = STORED_NUMBER;
    sheet->style = 0;
    sheet->has_formula = sheet->has_value = false;
    for (; *attributes; attributes += 2) {
        if (is(*attributes, 'r'))
            columns = column_number(attributes[1]);
        else if (is(*attributes, 't'))
            sheet->type = type_named(attributes[1]);
        else if (is(*attributes, 's'))
            sheet->style = (uint64_t)part_number(attributes[1]);
    }
    if (columns <= sheet->columns || columns > MOST_COLUMNS)
        return part_damaged(err, "a row's cells are out of order");
    sheet->columns = columns;
    return true;
}

static bool on_open(struct part_handler *handler, const char *name, const char **attributes,
                    struct error *err)
{
    struct sheet_reading *sheet = CONTAINER_OF(handler, struct sheet_reading, handler);
    if (!sheet->in_data)
        sheet->in_data = strcmp(name, "sheetData") == 0;
    else if (is(name, 'c'))
        return open_cell(sheet, attributes, err);
    else if (is(name, 'v'))
        handler->collects = sheet->has_value = true;
    else if (is(name, 'f'))
        sheet->has_formula = true;
    else if (strcmp(name, "row") == 0)
        return open_row(sheet, attributes, err);
    else
        rich_text_see(&sheet->rich, handler, name, true);
    return true;
}

/* Puts the spelling in place of what was stored. */
static bool decode_number(struct sheet_reading *sheet, struct text stored, struct cell *cell,
                          struct error *err)
{
    const struct sheet_context *context = sheet->context;
    struct part_handler *handler = &sheet->handler;
    char spelling[SPELLING_SIZE];
    if (!spell_stored_number(stored, cell_styles_format(&context->styles, sheet->style),
                             context->counts_from_1904, spelling, cell))
        return part_damaged(err, "a number is malformed");
    if (cell->text.data == spelling) {
        if (!region_reserve(&handler->text, handler->text_start + SPELLING_SIZE + 1, err))
            return false;
        memcpy(handler->text.data + handler->text_start, spelling, cell->text.size);
    }
    cell->text.data = NULL;
    return true;
}

static bool decode(struct sheet_reading *sheet, struct text stored, struct cell *cell,
                   struct error *err)
{
    struct part_handler *handler = &sheet->handler;
    if (sheet->type == STORED_ERROR || !stored.size) {
        sheet->unreadable++;
        cell->kind = CELL_NULL;
    } else if (sheet->type == STORED_SHARED) {
        return shared_strings_get(&sheet->context->strings, (uint64_t)part_number(stored.data),
                                  handler, &cell->text, err);
    } else if (sheet->type == STORED_BOOLEAN) {
        cell->text = *stored.data == '1' || *stored.data == 't' ? TEXT("true") : TEXT("false");
        cell->kind = CELL_JSON;
    } else if (sheet->type == STORED_TEXT) {
        part_unescape(handler);
        cell->text = (struct text){NULL, handler->text_size - handler->text_start};
    } else {
        return decode_number(sheet, stored, cell, err);
    }
    return true;
}

static bool close_cell(struct sheet_reading *sheet, struct error *err)
{
    struct part_handler *handler = &sheet->handler;
    struct text stored = {handler->text.data + handler->text_start,
                          handler->text_size - handler->text_start};
    bool lacks_value = sheet->has_formula && !(sheet->type == STORED_TEXT && sheet->has_value);
    if (!stored.size && !lacks_value)
        return true;
    handler->text.data[handler->text_size] = '\0';
    size_t size = (sheet->count + 1) * sizeof(struct cell);
    if (size > sheet->cells.capacity && !region_reserve(&sheet->cells, size, err))
        return false;
    struct cell *cell = (struct cell *)sheet->cells.data + sheet->count;
    /* A cell inside a cell would end twice. */
    if (!sheet->columns || (sheet->count && cell[-1].column == sheet->columns - 1))
        return part_damaged(err, "a row's cells are out of order");
    *cell = (struct cell){TEXT(""), sheet->columns - 1, CELL_TEXT};
    if (!decode(sheet, stored, cell, err))
        return false;
    const char *start = cell->text.data ?: handler->text.data + handler->text_start;
    const char *end = start + cell->text.size;
    if (cell->kind == CELL_TEXT && skip_plain_ascii(start, end) == end)
        cell->kind = CELL_PLAIN;
    sheet->count += cell->text.size || cell->kind == CELL_NULL;
    handler->text_size = handler->text_start += cell->text.data ? 0 : cell->text.size;
    sheet->row_size += cell->text.size;
    return sheet->row_size <= handler->most_text ||
           error_set(err, ERROR_TOO_LARGE,
                     "the row is longer than limits.row (%" PRIu64 " bytes); raise the limit",
                     handler->most_text);
}

static bool close_row(struct sheet_reading *sheet, struct error *err)
{
    struct cell *cells = (struct cell *)sheet->cells.data;
    const char *text = sheet->handler.text.data;
    size_t count = sheet->count;
    sheet->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!cells[i].text.data)
            cells[i].text = bytes_take(&text, cells[i].text.size);
    }
    sheet->handler.text_start = sheet->handler.text_size = 0;
    sheet->grid_failed = count && !cell_grid_add_row(sheet->grid, cells, count, sheet->row, err);
    sheet->handler.has_enough = sheet->is_probing && cell_grid_probe(sheet->grid) != GRID_UNDECIDED;
    return !sheet->grid_failed;
}

static bool on_close(struct part_handler *handler, const char *name, struct error *err)
{
    struct sheet_reading *sheet = CONTAINER_OF(handler, struct sheet_reading, handler);
    if (!sheet->in_data)
        return true;
    if (is(name, 'v'))
        handler->collects = false;
    else if (is(name, 'c'))
        return close_cell(sheet, err);
    else if (strcmp(name, "row") == 0)
        return close_row(sheet, err);
    else if (strcmp(name, "sheetData") == 0)
        sheet->in_data = handler->collects = false;
    else
        rich_text_see(&sheet->rich, handler, name, false);
    return true;
}

bool sheet_read(struct sheet_context *context, const struct archive_member *part,
                enum grid_probe *probe, struct error *err)
{
    struct input *input = context->input;
    struct sheet_reading sheet = {
        .handler = {.open = on_open,
                    .close = on_close,
                    .record_end = "row>",
                    .most_text = input->limits->row},
        .context = context,
        .grid = cell_grid_create(input, probe != NULL, err),
        .is_probing = probe != NULL,
    };
    if (!sheet.grid)
        return false;
    bool read = part_read(context->members, part, &sheet.handler, err);
    if (!read && !sheet.grid_failed)
        error_prepend(err, "%s line %" PRIu64, input->name, sheet.row ?: 1);
    read = read && (sheet.handler.has_enough || cell_grid_finish(sheet.grid, err));
    if (probe)
        *probe = cell_grid_probe(sheet.grid);
    else
        input->not_data += sheet.unreadable;
    cell_grid_free(sheet.grid);
    region_free(&sheet.handler.text);
    region_free(&sheet.cells);
    return read;
}
