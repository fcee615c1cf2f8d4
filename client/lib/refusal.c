/* From the daemon's HTTP errors to the library's. */
#include "client/lib/client.h"

bool answer_member(struct text object, const char *wanted, struct scanned *value)
{
    struct scanner scanner = scanner_over(object);
    struct scanned name;
    if (!scan_take(&scanner, '{'))
        return false;
    for (bool first = true; scan_member(&scanner, first, &name) == SCAN_OK; first = false) {
        if (scan_value(&scanner, value) != SCAN_OK)
            return false;
        if (text_is(name.text, wanted))
            return true;
    }
    return false;
}

static enum lookup_status status_of(long http_status, struct text code)
{
    switch (http_status) {
    case 401:
    case 403:
        return LOOKUP_DENIED;
    case 410:
        return LOOKUP_VERSION_GONE;
    case 413:
    case 431:
        return LOOKUP_TOO_LARGE;
    case 429:
    case 502:
    case 503:
    case 504:
        return LOOKUP_UNAVAILABLE;
    default:
        if (text_is(code, error_name(ERROR_TABLE_NOT_FOUND)))
            return LOOKUP_NO_TABLE;
        return code.size && http_status / 100 == 4 ? LOOKUP_BAD_REQUEST : LOOKUP_BAD_ANSWER;
    }
}

enum lookup_status refusal_read(struct lookup_client *client, long http_status)
{
    struct scanned error, code, message;
    if (!answer_member(buffer_text(&client->response), "error", &error) ||
        !answer_member(error.text, "code", &code) ||
        !answer_member(error.text, "message", &message))
        return client_fail(client, status_of(http_status, TEXT("")), "%s: HTTP status %ld",
                           client->name.data, http_status);

    struct buffer scratch = {0};
    struct text text = scanned_text(&message, &scratch);
    enum lookup_status status =
        client_fail(client, status_of(http_status, code.text), "%s: %.*s (%.*s)", client->name.data,
                    (int)text.size, text.data, (int)code.text.size, code.text.data);
    buffer_free(&scratch);
    return status;
}

enum lookup_status refusal_of(struct lookup_client *client, const struct error *err)
{
    if (err->code == ERROR_OUT_OF_MEMORY)
        return client_no_memory(client);
    struct error cause = *err; /* it may be the client's own */
    const char *code = error_name(cause.code);
    return client_fail(client, status_of(error_http_status(cause.code), text_of(code)),
                       "%s: %s (%s)", client->name.data, cause.message, code);
}
