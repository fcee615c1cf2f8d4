#include "daemon/reader/json/batch.h"

enum {
    /* A batch of wide rows has fewer of them, so that it stays in the cache. */
    MOST_CELLS = 32 * BATCH_ROWS,
    DECODING_ROOM = 64 << 10,
    /* After a row with other members, the next one restores the prediction. */
    SHORT_PAUSE = 2,
    /* Where the members keep changing, or the rows have no line each, attempts are wasted. */
    FEWEST_ROWS = 8,
    LONG_PAUSE = 64,
};

/* The brace of a row that starts the next line, or NULL. `*line` gets that line's start. */
static inline const char *find_next_row(const char *at, const char *end, const char **line)
{
    at += at < end && *at == ',';
    at += at < end && *at == '\r';
    if (at == end || *at++ != '\n')
        return NULL;
    for (*line = at; at < end && (*at == ' ' || *at == '\t');)
        at++;
    return at < end && *at == '{' ? at : NULL;
}

/* Fills the columns of `batch`, which lie in `cells` and have room for `most` rows each. */
static void gather(struct json_row *row, struct input_window *window, struct json_place *place,
                   struct row_batch *batch, struct cell *cells, size_t most, struct buffer scratch)
{
    /* No row that ends within this is too long, or lacks the padding. */
    struct input_window padded = {window->at, window->end - BATCH_PADDING, false};
    const struct input_window rows = window_clamp(&padded, row->input->limits->row);
    struct scanner scanner = json_row_scanner(row->input, &rows);
    const char *line = NULL;
    for (const char *start = rows.at; start && batch->count < most; batch->count++) {
        scanner.at = start;
        if (!json_row_read_predicted(row, &scanner, &scratch) || row->line_breaks)
            break;
        batch->width = row->count;
        for (size_t i = 0; i < row->count; i++)
            cells[i * most + batch->count] = row->cells[i];
        window->at = scanner.at;
        if (line)
            place->indent = (size_t)(start - line);
        start = find_next_row(scanner.at, rows.end, &line);
    }
}

enum parse_step json_batch_take(struct json_batch *state, struct json_row *row,
                                struct input_window *window, struct json_place *place,
                                struct error *err)
{
    if (state->pause) {
        state->pause--;
        return STEP_WAIT;
    }
    const size_t members = row->predicted;
    if (!members || window->end - window->at <= BATCH_PADDING)
        return STEP_WAIT;
    struct input *input = row->input;
    const size_t most = members * BATCH_ROWS <= MOST_CELLS ? BATCH_ROWS : MOST_CELLS / members + 1;
    struct buffer scratch;
    if (!region_reserve(&state->room,
                        members * (most * sizeof(struct cell) + sizeof(struct batch_column)),
                        err) ||
        !input_scratch(input, DECODING_ROOM, &scratch, err))
        return STEP_FAILED;
    struct cell *cells = (struct cell *)state->room.data;
    struct batch_column *columns = (struct batch_column *)(cells + members * most);
    for (size_t i = 0; i < members; i++)
        columns[i] = (struct batch_column){.cells = cells + i * most};

    struct row_batch batch = {.columns = columns};
    gather(row, window, place, &batch, cells, most, scratch);
    if (batch.count < most)
        state->pause = batch.count < FEWEST_ROWS ? LONG_PAUSE : SHORT_PAUSE;
    if (!batch.count)
        return STEP_WAIT;
    bool emitted = input_emit_batch(input, &batch, row->cells, err);
    input->line--; /* the last row's line break is not consumed */
    return step_if(emitted);
}

void json_batch_free(struct json_batch *state)
{
    region_free(&state->room);
}
