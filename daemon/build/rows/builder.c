/* Takes rows from a reader and appends them to a draft. draft.h gives an overview of a build. */
#include "daemon/build/rows/builder.h"

#include <math.h>
#include <stdlib.h>
#include <sys/random.h>

#include "daemon/build/rows/converter.h"
#include "proto/image/rows/stack.h"

#define LEAST_GROWTH ((size_t)256 << 10)

struct builder {
    struct row_sink sink;
    struct draft draft;
    struct column_map columns;
    struct row_converter converter;

    struct buffer file_name;
    uint64_t before_file; /* the input line before this file's first */
    uint64_t input_line;
    bool file_has_rows;
    bool had_rows;
    uint64_t without_key;

    size_t next_check;   /* the records' size at which their waste is next estimated */
    size_t deduped_size; /* their size after the last deduplication */
    double record_size;  /* their lowest average size since then */
};

static bool dedup_if_wasteful(struct builder *builder, struct error *err)
{
    struct record_list *records = &builder->draft.records;
    double size = (double)records->end;
    builder->record_size = fmin(builder->record_size, size / (double)records->count);
    double needed =
        fmax(sketch_estimate(&records->keys) * builder->record_size, (double)builder->deduped_size);
    /* Collecting keeps every row, so deduplication saves only the repeated keys. */
    if (size > needed * (records->collected ? 2 : 1.25)) {
        if (!draft_dedup(&builder->draft, &(struct hash_index){0}, err))
            return false;
        region_trim(&records->memory, records->end);
        builder->deduped_size = records->end;
        builder->record_size =
            records->count ? (double)records->end / (double)records->count : size;
    }
    builder->next_check = records->end + records->end / 16 + LEAST_GROWTH;
    return true;
}

ALWAYS_INLINE bool append(struct builder *builder, const struct row_key *key, size_t count,
                          struct error *err)
{
    struct draft *draft = &builder->draft;
    return records_append(&draft->records, key, draft->values, count, builder->input_line, err) &&
           (LIKELY(draft->records.end < builder->next_check) || dedup_if_wasteful(builder, err));
}

static bool at_this_row(const struct builder *builder, struct error *err)
{
    return error_wrap(err, "%s", LINE_TEXT(&builder->draft.files, builder->input_line));
}

static bool make_room_for_columns(struct builder *builder, struct error *err)
{
    struct draft *draft = &builder->draft;
    uint32_t slots = builder->columns.count - draft->style.parts;
    if (draft->values && slots == draft->slots)
        return true;
    struct cell_value *values = realloc(draft->values, ((size_t)slots + 1) * sizeof *values);
    if (!values)
        return error_no_memory(err);
    draft->values = values;
    draft->slots = slots;
    return true;
}

static bool sink_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    builder->input_line = builder->before_file + line;
    builder->file_has_rows = true;
    if (UNLIKELY(!columns_are_mapped(&builder->columns)) &&
        !(columns_map_row(&builder->columns, cells, count, err) &&
          make_room_for_columns(builder, err)))
        return at_this_row(builder, err);

    struct row_converter *converter = &builder->converter;
    if (UNLIKELY(!converter_row(converter, cells, count, err)))
        return at_this_row(builder, err);
    if (UNLIKELY(converter->skipped)) {
        builder->without_key++;
        return true;
    }
    return append(builder, &converter->key, converter->value_count, err);
}

static bool sink_remove(struct row_sink *sink, struct text asked, struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    struct key_maker *maker = &builder->draft.key_maker;
    maker->text.size = maker->notes.size = 0;
    bool possible = key_append_asked(&maker->text, &builder->draft.style, asked);
    note_append(&maker->notes, NOTE_REMOVED, TEXT(""));
    if (maker->text.failed || maker->notes.failed)
        return error_no_memory(err);
    struct row_key key = {buffer_text(&maker->text), buffer_text(&maker->notes), false};
    return !possible || append(builder, &key, 0, err);
}

static bool sink_open_file(struct row_sink *sink, const char *name, struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    builder->before_file = builder->input_line;
    builder->file_has_rows = false;
    builder->file_name.size = 0;
    buffer_append(&builder->file_name, name, strlen(name) + 1);
    if (builder->file_name.failed)
        return error_no_memory(err);
    columns_open_file(&builder->columns);
    return file_list_add(&builder->draft.files, name, builder->before_file, err);
}

static bool sink_column(struct row_sink *sink, struct text name, uint32_t *column,
                        struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    return columns_field(&builder->columns, name, column, err) ||
           error_wrap(err, "%s", builder->file_name.data);
}

static bool sink_close_file(struct row_sink *sink, struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    builder->had_rows |= builder->file_has_rows;
    if (!columns_close_file(&builder->columns, builder->file_has_rows, err))
        return error_wrap(err, "%s", builder->file_name.data);
    return make_room_for_columns(builder, err);
}

static bool start(struct builder *builder, const struct row_rules *rules,
                  const struct limits *limits, struct error *err)
{
    builder->sink =
        (struct row_sink){sink_open_file, sink_column, sink_row, sink_remove, sink_close_file};
    builder->next_check = LEAST_GROWTH;
    builder->record_size = INFINITY;

    struct draft *draft = &builder->draft;
    draft->rules = rules;
    draft->limits = limits;
    draft->style = (struct key_style){text_of(rules->key_separator), (uint32_t)rules->key.count,
                                      rules->key_type == KEY_INTEGER, rules->ignore_case};
    /* A random seed, so that nobody can craft a file or a request whose keys collide. */
    if (getrandom(&draft->seed, sizeof draft->seed, 0) != sizeof draft->seed)
        return error_set(err, ERROR_INTERNAL, "the system gives no random numbers");
    records_init(&draft->records, rules->on_duplicate == DUPLICATE_COLLECT, draft->seed);

    if (!columns_init(&builder->columns, rules, limits, err))
        return false;
    builder->columns.field_names.seed = draft->seed;
    return converter_init(&builder->converter, draft, &builder->columns, err) &&
           make_room_for_columns(builder, err);
}

struct builder *builder_create(const struct row_rules *rules, const struct limits *limits,
                               struct error *err)
{
    struct builder *builder = calloc(1, sizeof *builder);
    if (builder ? start(builder, rules, limits, err) : error_no_memory(err))
        return builder;
    builder_free(builder);
    return NULL;
}

void builder_use_cores(struct builder *builder, unsigned cores)
{
    builder->draft.cores = cores;
}

bool builder_seed(struct builder *builder, const struct image *image, struct error *err)
{
    if (!columns_seed(&builder->columns, image, err) || !make_room_for_columns(builder, err))
        return false;
    struct draft *draft = &builder->draft;
    struct row_cursor cursor = {0};
    for (row_id row; (row = image->ops->next(image, &cursor, &draft->scratch));) {
        struct record record = rows_unpack(image, row, &draft->scratch);
        if (draft->scratch.failed)
            return error_no_memory(err);
        if (!records_open(&draft->records, &record.key, err) ||
            !records_copy_rows(&draft->records, record.payload, NULL, draft->values, err) ||
            !records_close(&draft->records, &record.key, 0, err))
            return false;
    }
    return true;
}

struct row_sink *builder_sink(struct builder *builder)
{
    return &builder->sink;
}

bool builder_finish(struct builder *builder, struct layer_stack *stack, struct skipped *skipped,
                    struct error *err)
{
    struct column_map *columns = &builder->columns;
    struct draft *draft = &builder->draft;
    if (!columns_finish(columns, builder->had_rows, err))
        return error_wrap(err, "%s", builder->file_name.data ? builder->file_name.data : "rules");
    if (!make_room_for_columns(builder, err))
        return false;
    struct text *names = calloc(columns->count, sizeof *names);
    if (!names)
        return error_no_memory(err);
    columns_names(columns, names);
    size_t size;
    bool finished = draft_finish(draft, names, columns->value, &size, err);
    free(names);
    *skipped =
        (struct skipped){.without_key = builder->without_key, .duplicates = draft->duplicates};
    return finished &&
           stack_push(stack, layer_of_region(KIND_ROWS, &draft->records.memory, size, err)) &&
           stack_open(stack, err);
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    struct draft *draft = &builder->draft;
    records_free(&draft->records);
    region_free(&draft->files.names);
    free(draft->values);
    key_maker_free(&draft->key_maker);
    buffer_free(&draft->scratch);
    columns_free(&builder->columns);
    converter_free(&builder->converter);
    buffer_free(&builder->file_name);
    free(builder);
}
