/* Reading a whole version in pieces. Over HTTP it is an export in JSON Lines, on a connection of
 * its own, so that the client can make other calls meanwhile. */
#include <stdlib.h>

#include "client/lib/local/direct.h"
#include "client/lib/send.h"
#include "proto/query/projection.h"

struct scan {
    char version[LOOKUP_VERSION_SIZE];
    struct buffer columns; /* of uint32_t */
    size_t column_count;
    struct cell_columns cells;

    bool has_ended;
    bool is_local;
    struct row_cursor cursor;

    /* The rest is for HTTP. */
    struct description description;
    struct lookup_client *carrier; /* has the connection */
    struct lookup_request request;
    struct send_attempt attempt;
    struct buffer pending;
    size_t taken;      /* of `pending` */
    size_t searched;   /* from there on, so many bytes hold no line end */
    struct buffer row; /* a struct scanned for each of the table's columns */
    struct buffer name;
};

void scan_end(struct lookup_client *client)
{
    struct scan *scan = client->scan;
    if (!scan)
        return;
    views_set_scanned(&client->user, NULL);
    send_abandon(&scan->attempt);
    lookup_close(scan->carrier);
    description_free(&scan->description);
    cells_free(&scan->cells);
    buffer_free(&scan->columns);
    buffer_free(&scan->pending);
    buffer_free(&scan->row);
    buffer_free(&scan->name);
    free(scan);
    client->scan = NULL;
}

static uint32_t column_at(const struct scan *scan, size_t index)
{
    return ((const uint32_t *)scan->columns.data)[index];
}

static enum lookup_status choose_columns(struct lookup_client *client, const struct image *image,
                                         const char *const *names)
{
    struct scan *scan = client->scan;
    for (size_t i = 0; i < scan->column_count; i++) {
        uint32_t column = projection_column(image, text_of(names[i]));
        if (column == NO_COLUMN) {
            projection_refuse(image, text_of(names[i]), image->column_count, "column",
                              &client->error);
            return refusal_of(client, &client->error);
        }
        buffer_append(&scan->columns, &column, sizeof column);
    }
    return scan->columns.failed ? client_no_memory(client) : LOOKUP_OK;
}

static bool on_bytes(void *context, struct lookup_text bytes)
{
    struct scan *scan = context;
    buffer_append(&scan->pending, bytes.data, bytes.size);
    return !scan->pending.failed;
}

static enum lookup_status relay(struct lookup_client *client, enum lookup_status status)
{
    if (client->scan->pending.failed)
        return client_no_memory(client);
    if (status)
        client->error = client->scan->carrier->error;
    return status;
}

/* A name with a comma could be misread in a list, so such a table is exported whole. */
static void ask_for_columns(struct scan *scan, struct buffer *target)
{
    const struct lookup_shape *shape = &scan->description.shape;
    for (size_t i = 0; i < shape->column_count; i++)
        if (strchr(shape->names[i], ','))
            return;
    buffer_append_string(&scan->name, shape->names[0]);
    for (size_t i = 0; i < scan->column_count; i++)
        buffer_printf(&scan->name, ",%s", shape->names[column_at(scan, i)]);
    enum { LONGEST_LIST = 4096 };
    if (scan->name.size <= LONGEST_LIST)
        target_add(target, "columns", buffer_string(&scan->name));
}

static enum lookup_status open_export(struct lookup_client *client,
                                      const struct lookup_query *query, const char *const *names)
{
    struct scan *scan = client->scan;
    enum lookup_status status = description_fetch(client, query, false, &scan->description);
    if (status || (status = choose_columns(client, &scan->description.outline, names)))
        return status;
    struct lookup_query pinned = {.table = query->table};
    memcpy(pinned.version, client->version, LOOKUP_VERSION_SIZE);
    target_set(&client->target, "/v1/tables/", &pinned, "/rows");
    ask_for_columns(scan, &client->target);
    scan->request = (struct lookup_request){
        .target = buffer_string(&client->target), .sink = on_bytes, .context = scan};
    if (!scan->request.target || !(scan->carrier = client_copy(client)) ||
        !buffer_reserve(&scan->row, scan->description.shape.column_count * sizeof(struct scanned)))
        return client_no_memory(client);
    scan->attempt =
        (struct send_attempt){.client = scan->carrier, .request = &scan->request, .pulls = true};
    return relay(client, send_begin(&scan->attempt));
}

/* Members come in the table's order or nearly so, hence the search starts after the last one. */
static uint32_t find_column(const struct image *outline, struct text name, uint32_t last)
{
    for (uint32_t step = 1; step <= outline->column_count; step++) {
        uint32_t column = (last + step) % outline->column_count;
        if (text_equal(outline->column_names[column], name))
            return column;
    }
    return NO_COLUMN;
}

static bool add_line(struct scan *scan, struct text line)
{
    struct scanned *row = (struct scanned *)scan->row.data;
    for (size_t i = 0; i < scan->column_count; i++)
        row[column_at(scan, i)].kind = SCAN_NULL;
    struct scanner scanner = answer_scanner(line);
    struct scanned name;
    if (!scan_take(&scanner, '{'))
        return false;
    enum scan_result result;
    for (uint32_t column = NO_COLUMN;
         (result = scan_member(&scanner, column == NO_COLUMN, &name)) == SCAN_OK;) {
        column = find_column(&scan->description.outline, scanned_text(&name, &scan->name), column);
        if (column == NO_COLUMN || scan_value(&scanner, &row[column]) != SCAN_OK)
            return false;
    }
    for (size_t i = 0; i < scan->column_count; i++)
        cells_add_scanned(&scan->cells.columns[i], &row[column_at(scan, i)]);
    return result == SCAN_END;
}

static enum lookup_status read_lines(struct lookup_client *client, size_t most, size_t *count)
{
    struct scan *scan = client->scan;
    while (*count < most) {
        const char *start = buffer_text(&scan->pending).data + scan->taken;
        size_t left = scan->pending.size - scan->taken;
        const char *end = memchr(start + scan->searched, '\n', left - scan->searched);
        scan->searched = end ? 0 : left;
        if (end) {
            if (!add_line(scan, text_between(start, end)))
                return client_bad_answer(client);
            scan->taken += (size_t)(end - start) + 1;
            ++*count;
            continue;
        }
        if (!scan->attempt.in_progress)
            return left ? client_bad_answer(client) : LOOKUP_OK;
        buffer_consume(&scan->pending, scan->taken);
        scan->taken = 0;
        enum lookup_status status = relay(client, send_continue(&scan->attempt));
        if (status)
            return status;
    }
    return LOOKUP_OK;
}

static enum lookup_status read_rows(struct lookup_client *client, size_t most, size_t *count)
{
    struct scan *scan = client->scan;
    if (scan->is_local ? !client->user.scanned : client_is_inherited(scan->carrier))
        return client_forked(client);
    if (!cells_reset(&scan->cells, scan->column_count))
        return client_no_memory(client);
    return scan->is_local ? direct_scan(client, &scan->cursor, (const uint32_t *)scan->columns.data,
                                        most, &scan->cells, count)
                          : read_lines(client, most, count);
}

enum lookup_status lookup_scan(struct lookup_client *client, const struct lookup_query *query,
                               const char *const *columns, size_t column_count)
{
    enum lookup_status status = client_check(client);
    if (status)
        return status;
    scan_end(client);
    if ((status = client_enter(client, query)))
        return status;
    if (!(client->scan = calloc(1, sizeof *client->scan)))
        return client_leave(client, client_no_memory(client));
    client->scan->column_count = column_count;
    client->scan->is_local = client->is_local;
    if (client->is_local)
        views_set_scanned(&client->user, client->user.active->view);
    status = client->is_local ? choose_columns(client, client->local.image, columns)
                              : open_export(client, query, columns);
    memcpy(client->scan->version, client->version, LOOKUP_VERSION_SIZE);
    if (status)
        scan_end(client);
    return client_leave(client, status);
}

enum lookup_status lookup_scan_next(struct lookup_client *client, size_t most,
                                    struct lookup_cells *cells, size_t *count)
{
    *count = 0;
    enum lookup_status status = client_check(client);
    if (status)
        return status;
    struct scan *scan = client->scan;
    if (!most) {
        scan_end(client);
        return LOOKUP_OK;
    }
    if (!scan)
        return client_fail(client, LOOKUP_BAD_REQUEST, "no scan is in progress");
    memcpy(client->version, scan->version, LOOKUP_VERSION_SIZE);
    client->is_local = scan->is_local;
    if (scan->has_ended)
        return LOOKUP_OK;
    status = read_rows(client, most, count);
    scan->has_ended = *count < most;
    if (scan->has_ended)
        views_set_scanned(&client->user, NULL);
    if (!status && !cells_hand_out(&scan->cells, cells))
        status = client_no_memory(client);
    if (status) {
        *count = 0;
        scan_end(client);
    }
    return status;
}
