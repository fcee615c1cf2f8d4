/*
 * _rels/.rels names the workbook's main file. That lists the sheets, and its own .rels file says
 * where they, the shared strings and the styles are.
 */
#include "daemon/reader/xlsx/workbook.h"

#include <endian.h>
#include <limits.h>
#include <stdio.h>

#include "daemon/reader/format.h"
#include "daemon/reader/xlsx/sheet.h"

enum { MOST_SHEETS = 4096, SHEET_NAME_SIZE = 256, SHEET_ID_SIZE = 128, LONGEST_LIST = 500 };

struct listed_sheet {
    char name[SHEET_NAME_SIZE];
    char id[SHEET_ID_SIZE];
    bool is_visible;
    const struct archive_member *part; /* NULL for a chart */
    enum grid_probe probe;
};

struct workbook {
    struct part_handler handler;
    struct sheet_context context;
    struct text folder; /* what the targets of relationships are relative to */
    const struct archive_member *main;
    const struct archive_member *strings;
    const struct archive_member *styles;
    struct region sheet_memory;
    struct listed_sheet *sheets;
    size_t count;
};

bool workbook_recognises(const struct archive_members *members)
{
    return members_find(members, "[Content_Types].xml") && members_find(members, "_rels/.rels");
}

static const struct archive_member *find_target(const struct workbook *book, const char *target)
{
    struct text folder = *target == '/' ? TEXT("") : book->folder;
    for (;; target++) {
        if (strncmp(target, "../", 3) == 0) {
            const char *slash = folder.size ? memrchr(folder.data, '/', folder.size - 1) : NULL;
            folder.size = slash ? (size_t)(slash + 1 - folder.data) : 0;
        } else if (*target != '/' && strncmp(target, "./", 2) != 0) {
            break;
        }
    }
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s%s", (int)folder.size, folder.data, target);
    return members_find(book->context.members, path);
}

/* The types' namespace differs between the format's strict and transitional forms. */
static bool see_relationship(struct part_handler *handler, const char *name,
                             const char **attributes, struct error *err)
{
    struct workbook *book = CONTAINER_OF(handler, struct workbook, handler);
    if (strcmp(name, "Relationship") != 0)
        return true;
    struct text type = text_of(part_attribute(attributes, "Type") ?: "");
    const char *id = part_attribute(attributes, "Id") ?: "";
    const struct archive_member *part =
        find_target(book, part_attribute(attributes, "Target") ?: "");
    if (text_ends_with(type, "/officeDocument"))
        book->main = part;
    if (text_ends_with(type, "/sharedStrings"))
        book->strings = part;
    if (text_ends_with(type, "/styles"))
        book->styles = part;
    if (!text_ends_with(type, "/worksheet"))
        return true;
    for (size_t i = 0; i < book->count; i++) {
        if (strcmp(book->sheets[i].id, id) == 0 && !(book->sheets[i].part = part))
            return part_damaged(err, "a sheet is missing");
    }
    return true;
}

static bool add_sheet(struct workbook *book, const char **attributes, struct error *err)
{
    if (book->count == MOST_SHEETS)
        return error_set(err, ERROR_TOO_LARGE, "the workbook has more than %d sheets; split it",
                         MOST_SHEETS);
    if (!region_reserve(&book->sheet_memory, (book->count + 1) * sizeof *book->sheets, err))
        return false;
    book->sheets = (struct listed_sheet *)book->sheet_memory.data;
    struct listed_sheet *sheet = &book->sheets[book->count++];
    sheet->is_visible = strcmp(part_attribute(attributes, "state") ?: "visible", "visible") == 0;
    const char *name = part_attribute(attributes, "name") ?: "";
    const char *id = part_attribute(attributes, "id") ?: "";
    if (strlen(name) >= sizeof sheet->name || strlen(id) >= sizeof sheet->id)
        return part_damaged(err, "a sheet's name is too long");
    memcpy(sheet->name, name, strlen(name) + 1);
    memcpy(sheet->id, id, strlen(id) + 1);
    return true;
}

static bool see_main(struct part_handler *handler, const char *name, const char **attributes,
                     struct error *err)
{
    struct workbook *book = CONTAINER_OF(handler, struct workbook, handler);
    const char *epoch = part_attribute(attributes, "date1904");
    if (epoch && strcmp(name, "workbookPr") == 0)
        book->context.counts_from_1904 = *epoch == '1' || *epoch == 't';
    return strcmp(name, "sheet") != 0 || add_sheet(book, attributes, err);
}

static bool read_part(struct workbook *book, const struct archive_member *part,
                      bool (*see)(struct part_handler *, const char *, const char **,
                                  struct error *),
                      struct error *err)
{
    book->handler.open = see;
    return part ? part_read(book->context.members, part, &book->handler, err)
                : part_damaged(err, "its list of sheets is missing");
}

static bool list_sheets(struct workbook *book, struct error *err)
{
    if (!read_part(book, find_target(book, "_rels/.rels"), see_relationship, err))
        return false;
    const struct archive_member *main = book->main;
    if (main && text_ends_with(text_of(main->name), ".bin"))
        return error_set(err, ERROR_BAD_DATA,
                         "the file is a binary Excel workbook (xlsb); save it as xlsx");
    if (!read_part(book, main, see_main, err))
        return false;
    if (!book->count)
        return error_set(err, ERROR_BAD_DATA,
                         "the file is an Office document without sheets, which cannot be read as "
                         "a table; save the table as xlsx or CSV");
    const char *slash = strrchr(main->name, '/');
    const char *base = slash ? slash + 1 : main->name;
    char relationships[PATH_MAX];
    book->folder = text_between(main->name, base);
    (void)snprintf(relationships, sizeof relationships, "_rels/%s.rels", base);
    return read_part(book, find_target(book, relationships), see_relationship, err);
}

static bool read_shared_parts(struct workbook *book, struct error *err)
{
    struct sheet_context *context = &book->context;
    return (!book->styles ||
            cell_styles_read(&context->styles, context->members, book->styles, err)) &&
           (!book->strings || shared_strings_read(&context->strings, context->members,
                                                  book->strings, context->input->limits->row, err));
}

/* Ends the message with the names of the worksheets whose probe came out so. */
static bool end_with_sheets(const struct workbook *book, enum grid_probe probe, struct error *err)
{
    const char *separator = ": ";
    size_t end = strlen(err->message) + LONGEST_LIST;
    for (const struct listed_sheet *sheet = book->sheets; sheet < book->sheets + book->count;
         sheet++) {
        if (!sheet->part || sheet->probe != probe)
            continue;
        bool is_full = strlen(err->message) > end;
        error_format(err, err->code, "%s%s%s", err->message, separator,
                     is_full ? "..." : QUOTED(text_of(sheet->name)));
        separator = ", ";
        if (is_full)
            break;
    }
    return false;
}

static bool read_named_sheet(struct workbook *book, struct text name, struct error *err)
{
    const struct listed_sheet *found = NULL;
    for (const struct listed_sheet *sheet = book->sheets; sheet < book->sheets + book->count;
         sheet++) {
        if (sheet->part && (text_is(name, sheet->name) ||
                            (!found && name_matches_loosely(name, text_of(sheet->name)))))
            found = sheet;
    }
    if (found)
        return sheet_read(&book->context, found->part, NULL, err);
    error_format(err, ERROR_BAD_DATA, "%s: no sheet is named %s; set `sheet` to one of",
                 book->context.input->name, QUOTED(name));
    return end_with_sheets(book, GRID_UNDECIDED, err);
}

struct sheet_tally {
    size_t count;
    const struct listed_sheet *largest;
};

static void tally(struct sheet_tally *tally, const struct listed_sheet *sheet)
{
    if (tally->count++ == 0 || sheet->part->size > tally->largest->part->size)
        tally->largest = sheet;
}

/* Where no sheet has the key, reading the largest gives the error that lists its columns. */
static bool read_sheet_with_key(struct workbook *book, struct error *err)
{
    const char *name = book->context.input->name;
    struct sheet_tally visible = {0};
    struct sheet_tally probed[GRID_HAS_KEY + 1] = {0};
    for (size_t i = 0; i < book->count; i++) {
        if (book->sheets[i].part && book->sheets[i].is_visible)
            tally(&visible, &book->sheets[i]);
    }
    if (visible.count == 0) {
        error_format(err, ERROR_BAD_DATA, "%s: no worksheet is visible; set `sheet` to one of",
                     name);
        return end_with_sheets(book, GRID_UNDECIDED, err);
    }
    for (size_t i = 0; visible.count > 1 && i < book->count; i++) {
        struct listed_sheet *sheet = &book->sheets[i];
        if (!sheet->part || !sheet->is_visible)
            continue;
        if (!sheet_read(&book->context, sheet->part, &sheet->probe, err))
            return error_wrap(err, "sheet %s", QUOTED(text_of(sheet->name)));
        tally(&probed[sheet->probe], sheet);
    }
    if (probed[GRID_HAS_KEY].count > 1) {
        error_format(err, ERROR_BAD_DATA,
                     "%s: several sheets have the key column; set `sheet` to one of", name);
        return end_with_sheets(book, GRID_HAS_KEY, err);
    }
    const struct listed_sheet *sheet =
        probed[GRID_HAS_KEY].largest ?: probed[GRID_LACKS_KEY].largest ?: visible.largest;
    if (sheet_read(&book->context, sheet->part, NULL, err))
        return true;
    if (sheet->probe == GRID_LACKS_KEY && probed[GRID_LACKS_KEY].count > 1) {
        error_format(err, err->code, "%s (in %s). `sheet` chooses among", err->message,
                     QUOTED(text_of(sheet->name)));
        return end_with_sheets(book, GRID_LACKS_KEY, err);
    }
    return visible.count > 1 && error_wrap(err, "sheet %s", QUOTED(text_of(sheet->name)));
}

bool workbook_read(struct input *input, struct archive_members *members, struct error *err)
{
    struct workbook book = {.context = {.input = input, .members = members}, .folder = TEXT("")};
    const char *sheet = input->options->sheet;
    input->format = &format_xlsx;
    bool read = (list_sheets(&book, err) && read_shared_parts(&book, err)) ||
                error_wrap(err, "%s", input->name);
    read = read &&
           (sheet ? read_named_sheet(&book, text_of(sheet), err) : read_sheet_with_key(&book, err));
    shared_strings_free(&book.context.strings);
    cell_styles_free(&book.context.styles);
    region_free(&book.handler.text);
    region_free(&book.sheet_memory);
    return read;
}

/* An encrypted workbook and one in the old format are both compound files, and not zip archives. */
static bool is_compound_file(struct text start)
{
    return text_starts_with(start, "\xD0\xCF\x11\xE0");
}

/* The first sector of its directory names the streams, in UTF-16. */
static bool is_encrypted(struct whole_file *file)
{
    enum { SHIFT_AT = 30, DIRECTORY_AT = 48, SECTOR_SIZE = 512 };
    static const char stream[] = "E\0n\0c\0r\0y\0p\0t";
    static const char storage[] = "D\0a\0t\0a\0S\0p\0a\0c\0e\0s";
    unsigned char sector[SECTOR_SIZE];
    uint32_t directory;
    struct error ignored;
    if (!whole_file_read(file, 0, sizeof sector, sector, &ignored))
        return false;
    memcpy(&directory, sector + DIRECTORY_AT, sizeof directory);
    return whole_file_read(file, (le32toh(directory) + UINT64_C(1)) << (sector[SHIFT_AT] & 15),
                           sizeof sector, sector, &ignored) &&
           (memmem(sector, sizeof sector, stream, sizeof stream) ||
            memmem(sector, sizeof sector, storage, sizeof storage));
}

static bool refuse_compound_file(struct input *input, struct whole_file *file, struct error *err)
{
    return error_set(err, ERROR_BAD_DATA, "%s: the file is %s", input->name,
                     is_encrypted(file)
                         ? "an encrypted Excel workbook; save it without a password"
                         : "an Excel workbook in the old format (xls); save it as xlsx or CSV");
}

/* A workbook that can be read comes by way of format_archive. */
const struct format format_xlsx = {
    .name = "xlsx",
    .read_whole = refuse_compound_file,
    .recognises = is_compound_file,
};
