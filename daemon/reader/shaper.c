#include "daemon/reader/shaper.h"

#include <stdlib.h>

#include "daemon/reader/json/path.h"
#include "daemon/reader/json/row.h"

/* A column of the current file. Its place among these is the number that the reader knows. */
struct shaped_field {
    size_t name_at; /* in `names` */
    size_t name_size;
    uint32_t column; /* the next sink's; COLUMN_IGNORED if only a path needs the field */
    enum column_type type;
    bool has_paths;
};

struct dotted_name {
    struct text name;
    enum column_type type;
    bool has_column; /* it is asked for once a row has the path */
    uint32_t column;
};

struct shaper {
    struct row_sink sink;
    struct row_sink *next;
    const struct read_options *options;
    const struct limits *limits;
    struct dotted_name *paths;
    size_t path_count;

    struct buffer file_name;
    struct region fields;
    uint32_t field_count;
    struct buffer names;
    struct region cells;
    struct region scratch;
};

static struct shaper *shaper_of(struct row_sink *sink)
{
    return CONTAINER_OF(sink, struct shaper, sink);
}

static struct shaped_field *field_at(const struct shaper *shaper, uint32_t number)
{
    return (struct shaped_field *)shaper->fields.data + number;
}

static struct text name_of(const struct shaper *shaper, const struct shaped_field *field)
{
    return (struct text){buffer_text(&shaper->names).data + field->name_at, field->name_size};
}

static bool shaper_open_file(struct row_sink *sink, const char *name, struct error *err)
{
    struct shaper *shaper = shaper_of(sink);
    shaper->field_count = 0;
    for (size_t i = 0; i < shaper->path_count; i++)
        shaper->paths[i].has_column = false;
    buffer_clear(&shaper->names);
    buffer_clear(&shaper->file_name);
    buffer_append(&shaper->file_name, name, strlen(name) + 1);
    return (!shaper->file_name.failed || error_no_memory(err)) &&
           shaper->next->open_file(shaper->next, name, err);
}

static bool shaper_column(struct row_sink *sink, struct text name, uint32_t *number,
                          struct error *err)
{
    struct shaper *shaper = shaper_of(sink);
    struct shaped_field field = {shaper->names.size, name.size,
                                 .type = column_type_of(shaper->options, name)};
    if (!shaper->next->column(shaper->next, name, &field.column, err))
        return false;
    for (size_t i = 0; i < shaper->path_count; i++)
        field.has_paths |= json_path_enters(shaper->paths[i].name, name, &(struct text){0});
    *number = COLUMN_IGNORED;
    if (field.column == COLUMN_IGNORED && !field.has_paths)
        return true;
    for (*number = 0; *number < shaper->field_count; ++*number) {
        const struct shaped_field *known = field_at(shaper, *number);
        if (known->column == field.column &&
            (field.column != COLUMN_IGNORED || text_equal(name_of(shaper, known), name)))
            return true;
    }
    buffer_append_text(&shaper->names, name);
    if (shaper->names.failed)
        return error_no_memory(err);
    if (!region_reserve(&shaper->fields, ((size_t)*number + 1) * sizeof field, err))
        return false;
    *field_at(shaper, shaper->field_count++) = field;
    return true;
}

/* A row on its way through. */
struct shaped_row {
    struct cell *cells;
    size_t count;
    struct buffer scratch;
    uint64_t line;
};

static bool give_type(const struct shaper *shaper, struct shaped_row *row, struct cell *cell,
                      enum column_type type, struct text name, struct error *err)
{
    struct text written = cell->text;
    if (cell_give_type(cell, type, shaper->options, shaper->limits, &row->scratch))
        return true;
    return error_set(err, ERROR_BAD_ROW,
                     "%s line %" PRIu64 ": %s in the column %s is not %s, as `types` demands; "
                     "correct it, or list it in `null_values`",
                     shaper->file_name.data, row->line, QUOTED(written), QUOTED(name),
                     column_type_demands(type));
}

static bool row_has_column(const struct shaped_row *row, uint32_t column)
{
    for (size_t i = 0; i < row->count; i++)
        if (row->cells[i].column == column)
            return true;
    return false;
}

static bool follow_path(struct shaper *shaper, struct shaped_row *row, struct dotted_name *path,
                        struct cell parent, const struct shaped_field *field, struct error *err)
{
    struct text rest;
    struct scanned found;
    if (!json_path_enters(path->name, name_of(shaper, field), &rest) ||
        !json_path_find(parent.text, rest, &found, &row->scratch))
        return true;
    if (!path->has_column && !shaper->next->column(shaper->next, path->name, &path->column, err))
        return false;
    path->has_column = true;
    if (path->column == COLUMN_IGNORED || row_has_column(row, path->column))
        return true;
    struct cell *cell = &row->cells[row->count++];
    *cell = json_cell(&found, path->column, &row->scratch);
    return give_type(shaper, row, cell, path->type, path->name, err);
}

/* A cell may be decoded, at up to twice its size, and then given a type, and so may each path. */
static bool make_room(struct shaper *shaper, const struct cell *cells, size_t count,
                      struct error *err)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++) {
        const struct shaped_field *field = field_at(shaper, cells[i].column);
        size += (2 * cells[i].text.size + TYPE_GROWTH) *
                (1 + 6 * field->has_paths * shaper->path_count);
    }
    return region_reserve(&shaper->scratch, size, err) &&
           region_reserve(&shaper->cells, (2 * count + shaper->path_count + 1) * sizeof *cells,
                          err);
}

static bool shaper_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                       struct error *err)
{
    struct shaper *shaper = shaper_of(sink);
    if (!make_room(shaper, cells, count, err))
        return false;
    struct cell *parents = (struct cell *)shaper->cells.data;
    size_t parent_count = 0;
    struct shaped_row row = {
        .cells = parents + count,
        .scratch = {.data = shaper->scratch.data, .capacity = shaper->scratch.capacity},
        .line = line,
    };
    for (size_t i = 0; i < count; i++) {
        struct cell cell = cells[i];
        const struct shaped_field *field = field_at(shaper, cell.column);
        if (field->type &&
            !give_type(shaper, &row, &cell, field->type, name_of(shaper, field), err))
            return false;
        if (field->has_paths && cell.kind == CELL_JSON)
            parents[parent_count++] = cell;
        if (field->column != COLUMN_IGNORED)
            row.cells[row.count++] = (struct cell){cell.text, field->column, cell.kind};
    }
    for (const struct cell *parent = parents; parent < parents + parent_count; parent++)
        for (size_t i = 0; i < shaper->path_count; i++)
            if (!follow_path(shaper, &row, &shaper->paths[i], *parent,
                             field_at(shaper, parent->column), err))
                return false;
    return shaper->next->row(shaper->next, row.cells, row.count, line, err);
}

static bool shaper_remove(struct row_sink *sink, struct text key, struct error *err)
{
    struct row_sink *next = shaper_of(sink)->next;
    return next->remove(next, key, err);
}

static bool shaper_close_file(struct row_sink *sink, struct error *err)
{
    struct row_sink *next = shaper_of(sink)->next;
    return next->close_file(next, err);
}

/* Adds those with a dot to `paths` or, if that is NULL, only counts them. */
static size_t list_paths(const struct read_options *options, struct dotted_name *paths)
{
    const struct name_list lists[] = {
        options->key,
        options->columns,
        {&options->value, options->value != NULL},
        {&options->delete_column, options->delete_column != NULL},
    };
    size_t count = 0;
    for (const struct name_list *list = lists; list < lists + COUNT_OF(lists); list++) {
        for (size_t i = 0; i < list->count; i++) {
            struct text name = text_of(list->names[i]);
            if (!strchr(name.data, '.'))
                continue;
            if (paths)
                paths[count] = (struct dotted_name){name, .type = column_type_of(options, name)};
            count++;
        }
    }
    return count;
}

bool shaper_create(const struct read_options *options, const struct limits *limits,
                   struct row_sink **sink, struct shaper **shaper, struct error *err)
{
    size_t path_count = list_paths(options, NULL);
    *shaper = NULL;
    if (!path_count && !options->types.count)
        return true;
    if (!(*shaper = allocate(sizeof **shaper + path_count * sizeof(struct dotted_name), err)))
        return false;
    **shaper = (struct shaper){
        .sink = {.open_file = shaper_open_file,
                 .column = shaper_column,
                 .row = shaper_row,
                 .remove = shaper_remove,
                 .close_file = shaper_close_file},
        .next = *sink,
        .options = options,
        .limits = limits,
        .paths = (struct dotted_name *)(*shaper + 1),
        .path_count = path_count,
    };
    list_paths(options, (*shaper)->paths);
    *sink = &(*shaper)->sink;
    return true;
}

void shaper_free(struct shaper *shaper)
{
    if (!shaper)
        return;
    buffer_free(&shaper->file_name);
    buffer_free(&shaper->names);
    region_free(&shaper->fields);
    region_free(&shaper->cells);
    region_free(&shaper->scratch);
    free(shaper);
}
