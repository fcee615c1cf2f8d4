/* Takes rows from a reader and appends them to a draft. draft.h gives an overview of a build. */
#include "daemon/build/rows/builder.h"

#include <math.h>
#include <stdlib.h>
#include <sys/random.h>

#include "daemon/build/rows/converter.h"
#include "daemon/build/rows/delta.h"

#define LEAST_GROWTH ((size_t)256 << 10)
#define SMALL_SHARE 8

struct builder {
    struct row_sink sink;
    struct draft draft;
    struct delta delta;
    struct column_map columns;
    struct row_converter converter;

    struct buffer removal_notes;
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

/* Waste is allowed for the sake of speed while the records take little of the budget. Merged and
 * collected rows mostly add to their key's record, so less of them is waste than is estimated. */
static double allowed_growth(const struct draft *draft)
{
    bool collected = draft->records.collected;
    if (draft->records.end >= memory_limit() / SMALL_SHARE)
        return collected ? 2 : 1.25;
    return collected || draft->rules->on_duplicate == DUPLICATE_MERGE ? 4 : 2;
}

static bool dedup_if_wasteful(struct builder *builder, struct error *err)
{
    struct record_list *records = &builder->draft.records;
    double size = (double)records->end;
    builder->record_size = fmin(builder->record_size, size / (double)records->count);
    double needed =
        fmax(sketch_estimate(&records->keys) * builder->record_size, (double)builder->deduped_size);
    if (size > needed * allowed_growth(&builder->draft)) {
        if (!draft_dedup(&builder->draft, NULL, err))
            return false;
        region_trim(&records->memory, records->end);
        builder->deduped_size = records->end;
        builder->record_size =
            records->count ? (double)records->end / (double)records->count : size;
    }
    builder->next_check = records->end + records->end / 16 + LEAST_GROWTH;
    return true;
}

ALWAYS_INLINE bool keep_waste_low(struct builder *builder, struct error *err)
{
    return LIKELY(builder->draft.records.end < builder->next_check) ||
           dedup_if_wasteful(builder, err);
}

ALWAYS_INLINE bool append(struct builder *builder, const struct row_key *key, size_t count,
                          struct error *err)
{
    struct draft *draft = &builder->draft;
    uint64_t line = builder->input_line;
    return (builder->delta.mode == DELTA_WHOLE
                ? records_append(&draft->records, key, draft->values, count, line, err)
                : delta_add(&builder->delta, key, count, line, err)) &&
           keep_waste_low(builder, err);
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

/* The removal keeps the key's other names, so that 001 also deletes 1. */
static bool append_removal(struct builder *builder, struct row_key key, struct error *err)
{
    struct buffer *notes = &builder->removal_notes;
    notes->size = 0;
    buffer_append_text(notes, key.notes);
    note_append(notes, NOTE_REMOVED, TEXT(""));
    key.notes = buffer_text(notes);
    return notes->failed ? error_no_memory(err) : append(builder, &key, 0, err);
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
    if (UNLIKELY(converter->deletes))
        return append_removal(builder, converter->key, err);
    return append(builder, &converter->key, converter->value_count, err);
}

static enum batch_outcome sink_batch(struct row_sink *sink, const struct row_batch *batch,
                                     uint64_t first_line, struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    struct record_list *records = &builder->draft.records;
    if (builder->delta.mode != DELTA_WHOLE || records->collected ||
        !columns_are_mapped(&builder->columns))
        return BATCH_DECLINED;
    struct value_batch values;
    enum batch_outcome outcome = converter_batch(&builder->converter, batch, &values, err);
    if (outcome != BATCH_TAKEN)
        return outcome;
    first_line += builder->before_file;
    builder->input_line = first_line + batch->count - 1;
    builder->file_has_rows = true;
    return records_append_batch(records, &values, first_line, err) && keep_waste_low(builder, err)
               ? BATCH_TAKEN
               : BATCH_FAILED;
}

static bool sink_remove(struct row_sink *sink, struct text asked, struct error *err)
{
    struct builder *builder = CONTAINER_OF(sink, struct builder, sink);
    struct buffer *text = &builder->draft.key_maker.text;
    text->size = 0;
    bool possible = key_append_asked(text, &builder->draft.style, asked);
    if (text->failed)
        return error_no_memory(err);
    return !possible ||
           append_removal(builder, (struct row_key){buffer_text(text), TEXT(""), false}, err);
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
    builder->sink = (struct row_sink){.open_file = sink_open_file,
                                      .column = sink_column,
                                      .row = sink_row,
                                      .remove = sink_remove,
                                      .close_file = sink_close_file,
                                      .batch = sink_batch};
    builder->next_check = LEAST_GROWTH;
    builder->record_size = INFINITY;

    struct draft *draft = &builder->draft;
    draft->rules = rules;
    draft->limits = limits;
    draft->style = (struct key_style){text_of(rules->key_separator), (uint32_t)rules->key.count,
                                      rules->key_type == KEY_INTEGER, rules->ignore_case,
                                      row_rules_matching(rules)};
    /* A random seed, so that nobody can craft a file or a request whose keys collide. */
    if (getrandom(&draft->seed, sizeof draft->seed, 0) != sizeof draft->seed)
        return error_set(err, ERROR_INTERNAL, "the system gives no random numbers");
    records_init(&draft->records, rules->on_duplicate == DUPLICATE_COLLECT, draft->seed, NULL);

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

void builder_use_disk(struct builder *builder, const char *folder)
{
    struct draft *draft = &builder->draft;
    draft->folder = folder;
    records_init(&draft->records, draft->records.collected, draft->seed, folder);
}

bool builder_use_base(struct builder *builder, const struct layer_stack *base, bool is_increment,
                      struct error *err)
{
    return (!is_increment || (columns_seed(&builder->columns, base->image, err) &&
                              make_room_for_columns(builder, err))) &&
           delta_start(&builder->delta, &builder->draft, base, is_increment, err);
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
    struct draft_columns named = {names, columns->count, columns->value};
    bool finished = delta_end(&builder->delta, &named, err) &&
                    stack_push(stack, draft_finish(draft, &named, NULL, err)) &&
                    stack_open(stack, err) && delta_layer(&builder->delta, &named, stack, err);
    free(names);
    *skipped =
        (struct skipped){.without_key = builder->without_key, .duplicates = draft->duplicates};
    return finished;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    struct draft *draft = &builder->draft;
    delta_free(&builder->delta);
    records_free(&draft->records);
    region_free(&draft->files.names);
    free(draft->values);
    key_maker_free(&draft->key_maker);
    buffer_free(&draft->scratch);
    columns_free(&builder->columns);
    converter_free(&builder->converter);
    buffer_free(&builder->removal_notes);
    buffer_free(&builder->file_name);
    free(builder);
}
