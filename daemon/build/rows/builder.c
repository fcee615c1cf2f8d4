/* Takes rows from a reader and appends them to a draft; draft.h tells the rest of the story. */
#include "daemon/build/rows/builder.h"

#include <math.h>
#include <stdlib.h>
#include <sys/random.h>

#include "daemon/build/rows/intake.h"

#define LEAST_GROWTH ((size_t)256 << 10)

struct builder {
    struct row_sink sink;
    struct draft draft;
    struct columns columns;
    struct intake intake;

    struct buffer file_name;
    uint64_t before_file; /* the place before this file's first line */
    uint64_t place;
    bool file_has_rows;
    bool had_rows;
    uint64_t without_key;

    size_t next_review;  /* when the store has grown to here, its waste is estimated */
    size_t settled_size; /* the store's size after it was last folded */
    double record_size;  /* the least that its records have averaged since */
};

static struct builder *builder_of(struct row_sink *sink)
{
    return (struct builder *)sink;
}

static bool review_waste(struct builder *builder, struct error *err)
{
    struct store *store = &builder->draft.store;
    double size = (double)store->end;
    builder->record_size = fmin(builder->record_size, size / (double)store->records);
    double needed =
        fmax(sketch_estimate(&store->keys) * builder->record_size, (double)builder->settled_size);
    /* Collecting keeps every row, so folding saves only the repeated keys. */
    if (size > needed * (store->collected ? 2 : 1.25)) {
        if (!draft_settle(&builder->draft, &(struct index){0}, err))
            return false;
        region_trim(&store->memory, store->end);
        builder->settled_size = store->end;
        builder->record_size = store->records ? (double)store->end / (double)store->records : size;
    }
    builder->next_review = store->end + store->end / 16 + LEAST_GROWTH;
    return true;
}

ALWAYS_INLINE bool append(struct builder *builder, const struct row_key *key, size_t count,
                          struct error *err)
{
    struct draft *draft = &builder->draft;
    return store_append(&draft->store, key, draft->values, count, builder->place, err) &&
           (LIKELY(draft->store.end < builder->next_review) || review_waste(builder, err));
}

static bool at_this_row(const struct builder *builder, struct error *err)
{
    return error_wrap(err, "%s", PLACE_TEXT(&builder->draft.files, builder->place));
}

static bool make_room_for_columns(struct builder *builder, struct error *err)
{
    struct draft *draft = &builder->draft;
    uint32_t slots = builder->columns.count - draft->style.parts;
    if (draft->values && slots == draft->slots)
        return true;
    struct value *values = realloc(draft->values, ((size_t)slots + 1) * sizeof *values);
    if (!values)
        return error_no_memory(err);
    draft->values = values;
    draft->slots = slots;
    return true;
}

static bool sink_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    struct builder *builder = builder_of(sink);
    builder->place = builder->before_file + line;
    builder->file_has_rows = true;
    if (UNLIKELY(!columns_are_settled(&builder->columns)) &&
        !(columns_meet_row(&builder->columns, cells, count, err) &&
          make_room_for_columns(builder, err)))
        return at_this_row(builder, err);

    struct intake *intake = &builder->intake;
    if (UNLIKELY(!intake_row(intake, cells, count, err)))
        return at_this_row(builder, err);
    if (UNLIKELY(intake->skipped)) {
        builder->without_key++;
        return true;
    }
    return append(builder, &intake->key, intake->value_count, err);
}

static bool sink_remove(struct row_sink *sink, struct text asked, struct error *err)
{
    struct builder *builder = builder_of(sink);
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
    struct builder *builder = builder_of(sink);
    builder->before_file = builder->place;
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
    struct builder *builder = builder_of(sink);
    return columns_field(&builder->columns, name, column, err) ||
           error_wrap(err, "%s", builder->file_name.data);
}

static bool sink_close_file(struct row_sink *sink, struct error *err)
{
    struct builder *builder = builder_of(sink);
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
    builder->next_review = LEAST_GROWTH;
    builder->record_size = INFINITY;

    struct draft *draft = &builder->draft;
    draft->rules = rules;
    draft->limits = limits;
    draft->style = (struct key_style){text_of(rules->key_separator), (uint32_t)rules->key.count,
                                      rules->key_type == KEY_INTEGER, rules->ignore_case};
    /* Unknown outside the process, so that no file or request can be made to collide. */
    if (getrandom(&draft->seed, sizeof draft->seed, 0) != sizeof draft->seed)
        return error_set(err, ERROR_INTERNAL, "the system gives no random numbers");
    store_init(&draft->store, rules->on_duplicate == DUPLICATE_COLLECT, draft->seed);

    if (!columns_init(&builder->columns, rules, limits, err))
        return false;
    builder->columns.field_names.seed = draft->seed;
    return intake_init(&builder->intake, draft, &builder->columns, err) &&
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

bool builder_seed(struct builder *builder, const struct image *table, struct error *err)
{
    if (!columns_seed(&builder->columns, table, err) || !make_room_for_columns(builder, err))
        return false;
    const struct row_layout *layout = row_layout_of(table);
    struct draft *draft = &builder->draft;
    struct row_cursor cursor = {0};
    for (row_id row; (row = table->ops->next(table, &cursor));) {
        struct record record = record_at(layout->base + row);
        if (!store_open_record(&draft->store, &record.key, err) ||
            !store_copy_rows(&draft->store, record.entry, &layout->lexicon, draft->values, err) ||
            !store_close_record(&draft->store, &record.key, 0, err))
            return false;
    }
    return true;
}

struct row_sink *builder_sink(struct builder *builder)
{
    return &builder->sink;
}

bool builder_finish(struct builder *builder, struct region *layout, size_t *size,
                    struct builder_counts *counts, struct error *err)
{
    struct columns *columns = &builder->columns;
    struct draft *draft = &builder->draft;
    if (!columns_finish(columns, builder->had_rows, err))
        return error_wrap(err, "%s", builder->file_name.data ? builder->file_name.data : "rules");
    if (!make_room_for_columns(builder, err))
        return false;
    struct text *names = calloc(columns->count, sizeof *names);
    if (!names)
        return error_no_memory(err);
    columns_names(columns, names);
    bool sealed = draft_seal(draft, names, columns->value, size, err);
    free(names);
    if (!sealed)
        return false;
    *layout = draft->store.memory;
    draft->store.memory = (struct region){0};
    *counts = (struct builder_counts){builder->without_key, draft->duplicates};
    return true;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    struct draft *draft = &builder->draft;
    store_free(&draft->store);
    region_free(&draft->files.entries);
    free(draft->values);
    key_maker_free(&draft->key_maker);
    buffer_free(&draft->scratch);
    columns_free(&builder->columns);
    intake_free(&builder->intake);
    buffer_free(&builder->file_name);
    free(builder);
}
