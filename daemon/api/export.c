/*
 * GET of a table's rows, streamed from one version. Range is ignored: ClickHouse resumes a cut
 * download without If-Range, and could splice two versions.
 */
#include "daemon/api/actions.h"
#include "daemon/api/etag.h"
#include "daemon/api/row_format.h"

struct export_state {
    struct row_writer writer;
    struct row_cursor cursor;
};

/* The table's `columns` setting can change the order of a row's cells under one version. */
static bool client_has_it(struct call *call, const struct row_writer *writer)
{
    call->text.size = 0;
    buffer_append_text(&call->text, buffer_text(&writer->columns));
    if (call->request->query.size)
        buffer_append_text(&call->text, call->request->query);
    return etag_add(call, text_of(call->version->id), buffer_text(&call->text));
}

static enum call_step step(struct call *call)
{
    struct export_state *state = call->state;
    struct row_writer *writer = &state->writer;
    if (!writer->call) {
        if (!row_writer_begin(writer, call))
            return CALL_FAILED;
        if (client_has_it(call, writer)) {
            buffer_clear(call->out);
            return call_respond(call, 304, writer->format->content_type);
        }
    }

    const struct image *image = call->image;
    uint64_t limit = option_given(&call->options, OPTION_LIMIT) ? call->options.limit : UINT64_MAX;
    while (call->out->size < STREAM_SLICE && !call->out->failed) {
        row_id row = writer->written < limit ? image->ops->next(image, &state->cursor) : NO_ROW;
        if (row == NO_ROW) {
            row_writer_end(writer);
            return call_stream(call, writer->format->content_type, true);
        }
        row_writer_row(writer, (struct written_row){row, NULL});
    }
    return call_stream(call, writer->format->content_type, false);
}

static void release(struct call *call)
{
    row_writer_free(&((struct export_state *)call->state)->writer);
}

const struct action export_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_LOOKUP | TAKES(OPTION_FORMAT) | TAKES(OPTION_LIMIT),
    .place = PLACE_WORKER,
    .state_size = sizeof(struct export_state),
    .step = step,
    .release = release,
};
