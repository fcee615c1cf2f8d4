/* Reading a whole table, which arrives as one JSON object in pieces cut anywhere. */
#include "client/lib/local/direct.h"

enum { RESCAN_FREELY = 1 << 16 };

struct rows_parser {
    struct lookup_client *client;
    lookup_visitor *visit;
    void *context;
    struct buffer pending;
    size_t scan_at; /* a long row is scanned again only once it has doubled */
    bool opened, has_rows, closed;
    enum lookup_status failure;
};

static bool visit_row(struct rows_parser *walk, const struct scanned *name,
                      const struct scanned *scanned)
{
    struct buffer *texts = &walk->client->texts;
    buffer_clear(texts);
    if (!buffer_reserve(texts, name->text.size + scanned->text.size + 3)) {
        walk->failure = LOOKUP_NO_MEMORY;
        return false;
    }
    struct lookup_text key = value_decode(name, texts).text;
    struct lookup_value value = value_decode(scanned, texts);
    if (!walk->visit(walk->context, key, &value))
        walk->failure = LOOKUP_CANCELLED;
    return !walk->failure;
}

static bool scan_rows(struct rows_parser *walk, bool more_follows)
{
    struct scanner scanner = answer_scanner(buffer_text(&walk->pending));
    scanner.more_follows = more_follows;
    const char *start = scanner.at;
    if (!walk->opened && scan_peek(&scanner) != -1 && !(walk->opened = scan_take(&scanner, '{')))
        walk->failure = LOOKUP_BAD_ANSWER;

    const char *done = scanner.at;
    while (walk->opened && !walk->closed) {
        struct scanned name, value;
        enum scan_result result = scan_member(&scanner, !walk->has_rows, &name);
        if (result == SCAN_OK)
            result = scan_value(&scanner, &value);
        if (result == SCAN_INVALID)
            walk->failure = LOOKUP_BAD_ANSWER;
        walk->closed = result == SCAN_END;
        if (result != SCAN_OK || !visit_row(walk, &name, &value))
            break;
        walk->has_rows = true;
        done = scanner.at;
    }
    buffer_consume(&walk->pending, walk->closed ? walk->pending.size : (size_t)(done - start));
    walk->scan_at = walk->pending.size > RESCAN_FREELY ? 2 * walk->pending.size : 0;
    return !walk->failure;
}

static bool on_bytes(void *context, struct lookup_text bytes)
{
    struct rows_parser *walk = context;
    buffer_append(&walk->pending, bytes.data, bytes.size);
    if (walk->pending.failed) {
        walk->failure = LOOKUP_NO_MEMORY;
        return false;
    }
    return walk->pending.size < walk->scan_at || scan_rows(walk, true);
}

enum lookup_status lookup_rows(struct lookup_client *client, const struct lookup_query *query,
                               lookup_visitor *visit, void *context)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    if (client->is_local)
        return client_leave(client, direct_rows(client, query->column, visit, context));
    target_set(&client->target, "/v1/tables/", query, "/rows?format=map");
    struct rows_parser walk = {.client = client, .visit = visit, .context = context};
    struct lookup_request request = {
        .target = buffer_string(&client->target), .sink = on_bytes, .context = &walk};
    status = request.target ? lookup_send(client, &request, NULL) : client_no_memory(client);
    if (!status && scan_rows(&walk, false) && !walk.closed)
        walk.failure = LOOKUP_BAD_ANSWER;
    buffer_free(&walk.pending);

    switch (walk.failure) {
    case LOOKUP_NO_MEMORY:
        return client_no_memory(client);
    case LOOKUP_BAD_ANSWER:
        return client_bad_answer(client);
    case LOOKUP_CANCELLED:
        return client_fail(client, LOOKUP_CANCELLED, "cancelled");
    default:
        return status;
    }
}
