#include "client/engines/postgresql/session.h"

#include <limits.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"

/* The module may be loaded in the midst of a parallel query. Without this flag the server would
 * then drop the values that were set before, and the lookup would go to the default address. */
enum { FLAGS = GUC_ALLOW_IN_PARALLEL };

static char *url;
static char *token_file;
static char *ca_file;
static char *cert_file;
static char *key_file;
static int timeout_ms;
static int retry_ms;

static struct lookup_client *client;
static bool reopen;

static void on_string_set(const char *value, void *extra)
{
    (void)value, (void)extra;
    reopen = true;
}

static void on_number_set(int value, void *extra)
{
    (void)value, (void)extra;
    reopen = true;
}

static void define_file(const char *name, const char *description, char **path)
{
    DefineCustomStringVariable(name, description, NULL, path, "", PGC_SUSET, FLAGS, NULL,
                               on_string_set, NULL);
}

void session_define_settings(void)
{
    DefineCustomStringVariable("lookupd.url", "The daemon's address.",
                               "http://HOST:PORT, https://HOST:PORT or unix:PATH.", &url,
                               LOOKUP_DEFAULT_URL, PGC_SUSET, FLAGS, NULL, on_string_set, NULL);
    define_file("lookupd.token_file", "The file that holds the daemon's token.", &token_file);
    define_file("lookupd.ca_file", "The certificates to trust for https://.", &ca_file);
    define_file("lookupd.cert_file", "A client certificate to show the daemon.", &cert_file);
    define_file("lookupd.key_file", "The key of that certificate.", &key_file);
    DefineCustomIntVariable("lookupd.timeout", "How long the daemon may stay silent.",
                            "0 waits for ever.", &timeout_ms, 30000, 0, INT_MAX, PGC_USERSET,
                            FLAGS | GUC_UNIT_MS, NULL, on_number_set, NULL);
    DefineCustomIntVariable("lookupd.retry", "How long to wait for a loading or restarting daemon.",
                            NULL, &retry_ms, 10000, 0, INT_MAX, PGC_USERSET, FLAGS | GUC_UNIT_MS,
                            NULL, on_number_set, NULL);
    MarkGUCPrefixReserved("lookupd");
}

bool session_is_interrupted(void *context)
{
    (void)context;
    return QueryCancelPending || ProcDiePending;
}

struct lookup_client *session_client(void)
{
    if (reopen || !client) {
        /* Closing the last client would unmap the tables, so the new one comes first. */
        struct lookup_client *old = client;
        client = lookup_open(&(struct lookup_options){.url = url,
                                                      .token_file = token_file,
                                                      .timeout_ms = timeout_ms ? timeout_ms : -1,
                                                      .retry_ms = retry_ms ? retry_ms : -1,
                                                      .cancelled = session_is_interrupted});
        lookup_use_tls(client, &(struct lookup_tls){ca_file, cert_file, key_file});
        lookup_close(old);
        reopen = false;
    }
    return client;
}

static int sql_state(enum lookup_status status)
{
    switch (status) {
    case LOOKUP_BAD_REQUEST:
        return ERRCODE_INVALID_PARAMETER_VALUE;
    case LOOKUP_DENIED:
        return ERRCODE_INSUFFICIENT_PRIVILEGE;
    case LOOKUP_NO_TABLE:
        return ERRCODE_UNDEFINED_OBJECT;
    case LOOKUP_TOO_LARGE:
        return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case LOOKUP_NO_MEMORY:
        return ERRCODE_OUT_OF_MEMORY;
    default:
        /* Not a connection exception, which drivers take to mean their own connection. */
        return ERRCODE_EXTERNAL_ROUTINE_EXCEPTION;
    }
}

void session_check(enum lookup_status status)
{
    if (status == LOOKUP_OK)
        return;
    /* The token may have been replaced since it was read. */
    reopen |= status == LOOKUP_DENIED || status == LOOKUP_BAD_REQUEST;
    CHECK_FOR_INTERRUPTS();
    const char *message = lookup_error(client);
    ereport(ERROR, errcode(sql_state(status)),
            errmsg("lookupd: %s", pg_any_to_server(message, (int)strlen(message), PG_UTF8)));
}

/* The server gives back the very same bytes, with no NUL after them, if they need no change. */
static struct lookup_text converted(struct lookup_text from, const char *to)
{
    return to == from.data ? from : (struct lookup_text){to, strlen(to)};
}

struct lookup_text session_to_utf8(const text *value)
{
    struct lookup_text own = {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
    return converted(own, pg_server_to_any(own.data, (int)own.size, PG_UTF8));
}

const char *session_name(const text *name)
{
    if (!name)
        return NULL;
    struct lookup_text utf8 = session_to_utf8(name);
    return pnstrdup(utf8.data, utf8.size);
}

text *session_from_utf8(struct lookup_text value)
{
    struct lookup_text own =
        converted(value, pg_any_to_server(value.data, (int)value.size, PG_UTF8));
    return cstring_to_text_with_len(own.data, (int)own.size);
}

text *session_cell(const struct lookup_cells *cells, size_t index)
{
    if (cells->types[index] == LOOKUP_MISSING || cells->types[index] == LOOKUP_NULL)
        return NULL;
    int64_t start = cells->offsets[index], end = cells->offsets[index + 1];
    return session_from_utf8((struct lookup_text){cells->data + start, (size_t)(end - start)});
}
