#include "client/engines/postgresql/session.h"

#include <limits.h>

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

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
    DefineCustomStringVariable(name, description, NULL, path, "", PGC_SUSET, 0, NULL, on_string_set,
                               NULL);
}

void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */
void _PG_init(void)  /* NOLINT(bugprone-reserved-identifier) */
{
    DefineCustomStringVariable("lookupd.url", "The daemon's address.",
                               "http://HOST:PORT, https://HOST:PORT or unix:PATH.", &url,
                               LOOKUP_DEFAULT_URL, PGC_SUSET, 0, NULL, on_string_set, NULL);
    define_file("lookupd.token_file", "The file that holds the daemon's token.", &token_file);
    define_file("lookupd.ca_file", "The certificates to trust for https://.", &ca_file);
    define_file("lookupd.cert_file", "A client certificate to show the daemon.", &cert_file);
    define_file("lookupd.key_file", "The key of that certificate.", &key_file);
    DefineCustomIntVariable("lookupd.timeout", "How long the daemon may stay silent.",
                            "0 waits for ever.", &timeout_ms, 30000, 0, INT_MAX, PGC_USERSET,
                            GUC_UNIT_MS, NULL, on_number_set, NULL);
    DefineCustomIntVariable("lookupd.retry", "How long to wait for a loading or restarting daemon.",
                            NULL, &retry_ms, 10000, 0, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL,
                            on_number_set, NULL);
    EmitWarningsOnPlaceholders("lookupd");
}

/* Interrupts are served only once libcurl has returned: an error must not jump through it. */
static bool is_interrupted(void *context)
{
    (void)context;
    return QueryCancelPending || ProcDiePending;
}

struct lookup_client *session_client(void)
{
    if (reopen || !client) {
        lookup_close(client);
        client = lookup_open(&(struct lookup_options){.url = url,
                                                      .token_file = token_file,
                                                      .timeout_ms = timeout_ms ? timeout_ms : -1,
                                                      .retry_ms = retry_ms ? retry_ms : -1,
                                                      .cancelled = is_interrupted});
        lookup_use_tls(client, &(struct lookup_tls){ca_file, cert_file, key_file});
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

struct lookup_text session_to_utf8(const text *value)
{
    char *own = text_to_cstring(value);
    const char *converted = pg_server_to_any(own, (int)strlen(own), PG_UTF8);
    return (struct lookup_text){converted, strlen(converted)};
}

text *session_from_utf8(struct lookup_text value)
{
    return cstring_to_text(pg_any_to_server(value.data, (int)value.size, PG_UTF8));
}
