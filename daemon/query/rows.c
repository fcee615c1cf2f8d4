/*
 * Rows in one of the formats of row_format.h. An export streams all of them. A fetch takes keys,
 * one a line; its answer is not streamed, so that a bad line anywhere gets an error rather than a
 * short answer.
 */
#include "daemon/query/row_format.h"
#include "proto/query/projection.h"

struct rows_state {
    struct row_writer writer;
    struct row_cursor cursor; /* of an export; the rest is for a fetch */
    struct text rest;         /* the input that is still unread */
    uint64_t lines;           /* answered so far, not counting empty ones */
    size_t keys_used;
    struct asked_key keys[IMAGE_WINDOW];
};

static const struct row_format *const formats[] = {&rows_as_jsonl, &rows_as_map, &rows_as_tsv,
                                                   &rows_as_csv, &rows_as_exact_csv};

static bool choose_format(struct row_writer *writer, struct query *query)
{
    struct text name = option_given(&query->options, OPTION_FORMAT)
                           ? query->options.values[OPTION_FORMAT]
                           : text_of(rows_as_jsonl.name);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (text_is(name, formats[i]->name)) {
            writer->format = formats[i];
            return true;
        }
    }
    return error_set(query->err, ERROR_BAD_REQUEST,
                     "format is %s, not jsonl, map, tsv, csv or csv_exact", QUOTED(name));
}

/* Reading the table's settings takes a lock, which an event loop must not do. */
static bool needs_settings(const struct query *query)
{
    const struct query_options *options = &query->options;
    return !(options->given & TAKES_COLUMNS) && option_given(options, OPTION_FORMAT) &&
           text_is(options->values[OPTION_FORMAT], rows_as_tsv.name);
}

static void add_other_column(struct row_writer *writer, uint32_t column)
{
    if (column >= writer->key_count)
        buffer_append(&writer->columns, &column, sizeof(column));
}

static void add_columns_from(struct row_writer *writer, uint32_t first)
{
    for (uint32_t column = first; column < writer->query->image->column_count; column++)
        add_other_column(writer, column);
}

/* Adds the columns of the table's `columns` setting in its order, after the value column if that
 * is not listed. A column that this version lacks keeps its place, as NO_COLUMN. */
static void add_listed_columns(struct row_writer *writer, const struct name_list *listed)
{
    const struct image *image = writer->query->image;
    bool lacks_value = image->value_column != NO_COLUMN;
    for (size_t i = 0; i < listed->count; i++)
        lacks_value &= image_column(image, text_of(listed->names[i])) != image->value_column;
    if (lacks_value)
        add_other_column(writer, image->value_column);
    for (size_t i = 0; i < listed->count; i++)
        add_other_column(writer, image_column(image, text_of(listed->names[i])));
}

static bool refuse_unnamed_columns(struct query *query)
{
    const struct image *image = query->image;
    return error_set(
        query->err, ERROR_BAD_REQUEST,
        "format tsv has no header, and a source may reorder its columns; name those "
        "you want, in order, with `column` or `columns`. The table has %s",
        projection_list_columns(image, image->key_count, image->column_count, &query->text));
}

/* Without a header the client tells columns by position, so their order must come from the table's
 * settings and not from the source, which may change it. */
static bool add_columns_without_header(struct row_writer *writer, struct query *query)
{
    struct table_status status;
    if (!table_status(query->table, &status, query->err))
        return false;
    const struct name_list *listed = &status.settings->rules.columns;
    bool ordered = listed->count > 0 || query->image->column_count <= query->image->key_count + 1;
    if (listed->count > 0)
        add_listed_columns(writer, listed);
    else
        add_columns_from(writer, query->image->key_count);
    table_status_release(&status);
    return ordered || refuse_unnamed_columns(query);
}

static bool choose_columns(struct row_writer *writer, struct query *query)
{
    const struct image *image = query->image;
    bool is_fetch = query->operation == &fetch_operation;
    writer->key_count = is_fetch ? image_asked_columns(image) : image->key_count;
    for (uint32_t column = 0; column < writer->key_count; column++)
        buffer_append(&writer->columns, &column, sizeof(column));
    if (is_fetch && image->matching.range_parts)
        buffer_append(&writer->columns, &(uint32_t){POINT_COLUMN}, sizeof(uint32_t));
    if (query->options.given & TAKES_COLUMNS) {
        for (size_t i = 0; i < query->projection.count; i++)
            add_other_column(writer, query->projection.columns[i]);
    } else if (!needs_settings(query)) {
        add_columns_from(writer, 0);
    } else if (!add_columns_without_header(writer, query)) {
        return false;
    }
    return (!writer->columns.failed &&
            row_cells_begin(&writer->cells, image, (const uint32_t *)writer->columns.data,
                            row_writer_width(writer))) ||
           error_no_memory(query->err);
}

static bool begin(struct query *query)
{
    struct rows_state *rows = query->state;
    struct row_writer *writer = &rows->writer;
    rows->rest = query_input(query);
    writer->query = query;
    if (!choose_format(writer, query) || !choose_columns(writer, query))
        return false;
    query->media_type = writer->format->media_type;
    query->streams = query->operation == &export_operation;
    if (writer->format->begin)
        writer->format->begin(writer);
    return !(writer->members.failed || writer->member_texts.failed) || error_no_memory(query->err);
}

static void write_row(struct row_writer *writer, row_id id, const struct asked_key *asked)
{
    writer->row = id;
    writer->asked = asked;
    writer->format->row(writer);
    writer->query->text.failed |= writer->cells.json.failed;
    writer->written++;
}

static enum query_step finish(struct row_writer *writer)
{
    if (writer->format->end)
        writer->format->end(writer);
    return QUERY_DONE;
}

static void release(struct query *query)
{
    struct rows_state *rows = query->state;
    buffer_free(&rows->writer.columns);
    buffer_free(&rows->writer.members);
    buffer_free(&rows->writer.member_texts);
    row_cells_free(&rows->writer.cells);
    for (size_t i = 0; i < rows->keys_used; i++)
        asked_key_free(&rows->keys[i]);
}

struct text export_layout(const struct query *query)
{
    const struct rows_state *rows = query->state;
    return buffer_text(&rows->writer.columns);
}

static enum query_step step_export(struct query *query, struct step_budget budget)
{
    struct rows_state *rows = query->state;
    const struct image *image = query->image;
    uint64_t limit = option_limit(&query->options);
    rows->cursor.checked = 0; /* the file may have changed while the client took its time */
    for (size_t work = 0; budget_allows(budget, work, query->out); work++) {
        row_id row = rows->writer.written < limit
                         ? image->ops->next(image, &rows->cursor, &query->scratch)
                         : NO_ROW;
        if (row == NO_ROW)
            return finish(&rows->writer);
        write_row(&rows->writer, row, NULL);
    }
    return QUERY_AGAIN;
}

const struct query_operation export_operation = {
    .options = TAKES_LOOKUP | TAKES(OPTION_FORMAT) | TAKES(OPTION_LIMIT),
    .cost = COST_MAY_BLOCK,
    .state_size = sizeof(struct rows_state),
    .begin = begin,
    .step = step_export,
    .release = release,
};

/* Skips line ends. False at the end of the input. */
static bool at_line(struct text *rest)
{
    while (rest->size && (rest->data[0] == '\n' || rest->data[0] == '\r'))
        *rest = (struct text){rest->data + 1, rest->size - 1};
    return rest->size > 0;
}

/* The first line is a header if it holds nothing but names of key columns. */
static bool is_header(const struct rows_state *fetch, const struct asked_key *key,
                      const struct image *image)
{
    if (fetch->lines > 1 || !fetch->writer.format->has_header)
        return false;
    if (!image_asked_columns(image))
        return text_is(asked_key_text(key, 0), POINT_MEMBER);
    for (size_t i = 0; i < asked_key_count(key); i++)
        if (image_column(image, asked_key_text(key, i)) >= image->key_count)
            return false;
    return true;
}

static bool check_header_order(struct query *query, const struct asked_key *header)
{
    const struct image *image = query->image;
    for (size_t i = 0; i < asked_key_count(header) && image_asked_columns(image); i++)
        if (image_column(image, asked_key_text(header, i)) != i)
            return error_set(query->err, ERROR_BAD_REQUEST,
                             "the header and the keys must have the key columns in this order: %s",
                             projection_list_columns(image, 0, image->key_count, &query->text));
    return true;
}

static bool refuse_line(struct query *query, uint64_t number)
{
    return error_wrap(query->err, "key %llu", (unsigned long long)number);
}

static bool read_window(struct query *query, struct rows_state *fetch, size_t *count)
{
    for (*count = 0; *count < IMAGE_WINDOW && at_line(&fetch->rest);) {
        struct asked_key *key = &fetch->keys[(*count)++];
        fetch->keys_used = *count > fetch->keys_used ? *count : fetch->keys_used;
        if (!keys_check_count(query, fetch->lines + *count))
            return false;
        if (!fetch->writer.format->read_key(query, &fetch->rest, key))
            return refuse_line(query, fetch->lines + *count);
    }
    return true;
}

/* Seeks all keys as plain text at once, so that their waits for memory overlap. That settles the
 * usual key. Any other is left with NO_ROW, and finds what it needs in the cache. */
static void find_window(struct query *query, const struct rows_state *fetch, size_t count,
                        row_id *rows)
{
    const struct image *image = query->image;
    struct text texts[IMAGE_WINDOW];
    if (!match_is_exact(&image->matching))
        return;
    for (size_t i = 0; i < count; i++)
        texts[i] = buffer_text(&fetch->keys[i].joined);
    image->ops->find(image, texts, count, rows, &query->scratch);
    for (size_t i = 0; i < count; i++) {
        const struct asked_key *key = &fetch->keys[i];
        if (asked_key_count(key) != 1 || key->joined.failed || texts[i].size > query->limits.key)
            rows[i] = NO_ROW;
    }
}

static bool answer_line(struct query *query, struct rows_state *fetch, struct asked_key *key,
                        row_id row)
{
    uint64_t unreadable_before = query->unreadable_keys;
    fetch->lines++;
    if (row == NO_ROW && !asked_key_find(key, query, &row))
        return refuse_line(query, fetch->lines);
    if (key->null)
        return true;
    if (row == NO_ROW && is_header(fetch, key, query->image)) {
        query->unreadable_keys = unreadable_before;
        return check_header_order(query, key);
    }

    query->keys++;
    struct text joined = buffer_text(&key->joined);
    if (row == NO_ROW)
        query_count_miss(query, &joined);
    if (row != NO_ROW || keys_have_default(query))
        write_row(&fetch->writer, row, key);
    if (query->text.failed || query->scratch.failed)
        return error_no_memory(query->err);
    return keys_check_answer(query);
}

static enum query_step step_fetch(struct query *query, struct step_budget budget)
{
    struct rows_state *fetch = query->state;
    for (size_t work = 0, count; budget_allows(budget, work, query->out); work += count) {
        row_id rows[IMAGE_WINDOW] = {NO_ROW};
        if (!read_window(query, fetch, &count))
            return QUERY_FAILED;
        if (!count)
            return finish(&fetch->writer);
        find_window(query, fetch, count, rows);
        for (size_t i = 0; i < count; i++)
            if (!answer_line(query, fetch, &fetch->keys[i], rows[i]))
                return QUERY_FAILED;
    }
    return QUERY_AGAIN;
}

const struct query_operation fetch_operation = {
    .options = TAKES_LOOKUP | TAKES(OPTION_AT) | TAKES(OPTION_FORMAT),
    .state_size = sizeof(struct rows_state),
    .may_block = needs_settings,
    .begin = begin,
    .step = step_fetch,
    .release = release,
};
