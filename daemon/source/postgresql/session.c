#include "daemon/source/postgresql/session.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "daemon/base/files.h"
#include "daemon/runtime/thread_pool.h"
#include "daemon/source/fetch.h"
#include "daemon/source/postgresql/target.h"
#include "proto/timestamp.h"

enum { MOST_HOSTS = 64 };

static bool wait_for_socket(struct pg_session *session, short events, int64_t deadline,
                            const char *setting, struct error *err)
{
    struct pollfd socket = {.fd = PQsocket(session->connection), .events = events};
    while (check_cancelled(session->cancelled, err)) {
        if (poll(&socket, 1, CANCEL_CHECK_MS) > 0)
            return true;
        task_note_server_delay(CANCEL_CHECK_MS);
        if (monotonic_ms() >= deadline)
            return error_set(err, ERROR_SOURCE_UNAVAILABLE, "PostgreSQL did not answer within `%s`",
                             setting);
    }
    return false;
}

static bool connection_failed(const struct pg_session *session, struct error *err)
{
    const char *message = PQerrorMessage(session->connection);
    bool refused = PQconnectionNeedsPassword(session->connection) ||
                   (PQconnectionUsedPassword(session->connection) && strstr(message, "password"));
    return error_set(err, refused ? ERROR_SOURCE_FORBIDDEN : ERROR_SOURCE_UNAVAILABLE, "%.*s%s",
                     (int)strcspn(message, "\n"), message,
                     refused ? "; check the user and `password_file`" : "");
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* The hosts that are still worth trying, as libpq's three lists. */
struct host_lists {
    struct buffer names;
    struct buffer addresses;
    struct buffer ports;
};

static bool start_connecting(struct pg_session *session, const struct host_lists *hosts,
                             struct error *err)
{
    const struct source_options *options = session->options;
    char *password = NULL;
    if (options->password_file && !(password = file_read_secret(options->password_file, err)))
        return error_wrap(err, "password_file");
    /* The URL overrides what stands before it, and what follows overrides the URL. */
    const char *names[] = {"fallback_application_name",
                           "dbname",
                           "client_encoding",
                           "password",
                           "host",
                           "hostaddr",
                           "port",
                           NULL};
    const char *values[] = {
        "lookupd",         options->url, "UTF8", password, hosts->names.data, hosts->addresses.data,
        hosts->ports.data, NULL};
    session->connection = PQconnectStartParams(names, values, true);
    free(password);
    if (!session->connection)
        return error_no_memory(err);
    PQsetNoticeProcessor(session->connection, ignore_notice, NULL);
    return PQstatus(session->connection) != CONNECTION_BAD || connection_failed(session, err);
}

/* A digest that changes whenever libpq moves on to another host or address. */
static struct digest endpoint_of(const PGconn *connection)
{
    struct digest host = digest_of(text_of(PQhost(connection) ?: ""));
    digest_extend(&host, text_of(PQhostaddr(connection) ?: ""));
    return digest_chain(host, digest_of(text_of(PQport(connection) ?: "")));
}

enum pg_handshake { HANDSHAKE_DONE, HANDSHAKE_FAILED, HANDSHAKE_UNANSWERED };

/* libpq has no timeout of its own here. Each address gets the whole of `timeout_ms`. */
static enum pg_handshake shake_hands(struct pg_session *session, int64_t timeout_ms,
                                     struct error *err)
{
    PGconn *connection = session->connection;
    struct digest endpoint = {0};
    int64_t deadline = 0;
    bool has_given_up = false;
    for (PostgresPollingStatusType need = PGRES_POLLING_WRITING; need != PGRES_POLLING_OK;
         need = PQconnectPoll(connection)) {
        if (!digest_equal(endpoint, endpoint_of(connection))) {
            endpoint = endpoint_of(connection);
            deadline = monotonic_ms() + timeout_ms;
            has_given_up = false;
        }
        if (need == PGRES_POLLING_FAILED) {
            if (!has_given_up)
                connection_failed(session, err);
            return HANDSHAKE_FAILED;
        }
        short events = need == PGRES_POLLING_READING ? POLLIN : POLLOUT;
        if (wait_for_socket(session, events, deadline, "connect_timeout", err))
            continue;
        if (err->code == ERROR_CANCELLED)
            return HANDSHAKE_FAILED;
        if (has_given_up || PQstatus(connection) != CONNECTION_STARTED)
            return HANDSHAKE_UNANSWERED;
        /* That fails the pending connect, after which libpq tries the next address by itself. */
        shutdown(PQsocket(connection), SHUT_RDWR);
        has_given_up = true;
    }
    return HANDSHAKE_DONE;
}

static bool is_at_host(const PGconn *connection, const struct target_host *host)
{
    struct text name = host->name.size ? host->name : host->address;
    return (!name.size || text_is(name, PQhost(connection))) &&
           (!host->address.size || text_is(host->address, PQhostaddr(connection))) &&
           (!host->port.size || text_is(host->port, PQport(connection) ?: ""));
}

static void list_host(struct host_lists *lists, const struct target_host *host, bool is_first)
{
    const char *comma = is_first ? "" : ",";
    buffer_printf(&lists->names, "%s%.*s", comma, (int)host->name.size, host->name.data);
    buffer_printf(&lists->addresses, "%s%.*s", comma, (int)host->address.size, host->address.data);
    buffer_printf(&lists->ports, "%s%.*s", comma, (int)host->port.size, host->port.data);
}

static void free_lists(struct host_lists *lists)
{
    buffer_free(&lists->names);
    buffer_free(&lists->addresses);
    buffer_free(&lists->ports);
    *lists = (struct host_lists){0};
}

/* Adds the connection's host to `silent`, a bit for each, and lists the others. False if none is
 * left. */
static bool pass_over_host(const PGconn *connection, const PQconninfoOption *target,
                           uint64_t *silent, struct host_lists *lists)
{
    uint64_t before = *silent;
    size_t count = 0;
    struct target_host host;
    struct target_host last;
    free_lists(lists);
    for (size_t i = 0; i < MOST_HOSTS && target_host_at(target, i, &host); i++) {
        *silent |= (uint64_t)is_at_host(connection, &host) << i;
        if (!(*silent >> i & 1)) {
            list_host(lists, &host, count++ == 0);
            last = host;
        }
    }
    /* For an empty list libpq would take the URL's, and a host with a default part makes one. */
    if (count == 1)
        list_host(lists, &last, false);
    return count && *silent != before && buffer_string(&lists->names) &&
           buffer_string(&lists->addresses) && buffer_string(&lists->ports);
}

/* libpq cannot be made to leave a host that has accepted the connection and then says nothing, so
 * it starts again without that one. */
bool pg_session_connect(struct pg_session *session, struct error *err)
{
    PQconninfoOption *target = target_resolve(session->options->url, err);
    if (!target)
        return false;
    int seconds = (int)strtol(target_parameter(target, "connect_timeout"), NULL, 10);
    int64_t timeout_ms =
        seconds > 0 ? seconds * (int64_t)1000 : session->options->connect_timeout_ms;
    struct host_lists lists = {0};
    uint64_t silent = 0;
    enum pg_handshake outcome;
    do {
        pg_session_close(session);
        outcome = start_connecting(session, &lists, err) ? shake_hands(session, timeout_ms, err)
                                                         : HANDSHAKE_FAILED;
    } while (outcome == HANDSHAKE_UNANSWERED &&
             pass_over_host(session->connection, target, &silent, &lists));
    free_lists(&lists);
    PQconninfoFree(target);
    return outcome == HANDSHAKE_DONE;
}

static bool wait_for_result(struct pg_session *session, struct error *err)
{
    while (PQisBusy(session->connection)) {
        int64_t deadline = monotonic_ms() + session->options->stall_timeout_ms;
        if (!wait_for_socket(session, POLLIN, deadline, "stall_timeout", err))
            return false;
        if (!PQconsumeInput(session->connection))
            return connection_failed(session, err);
    }
    return true;
}

static bool statement_failed(const struct pg_session *session, const PGresult *result,
                             struct error *err)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message)
        return connection_failed(session, err);
    enum error_code code = ERROR_SOURCE_UNAVAILABLE;
    if (strcmp(state, "42501") == 0 || strcmp(state, "25006") == 0)
        code = ERROR_SOURCE_FORBIDDEN; /* no privilege; not read-only */
    else if (strcmp(state, "42P01") == 0)
        code = ERROR_SOURCE_MISSING;
    return error_set(err, code, "PostgreSQL says: %s (SQLSTATE %s)", message, state);
}

static bool take_result(const struct pg_session *session, const PGresult *result,
                        session_row *on_row, void *context, struct error *err)
{
    switch (PQresultStatus(result)) {
    case PGRES_SINGLE_TUPLE:
        return !on_row ||
               on_row(context,
                      (struct text){PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0)},
                      err);
    case PGRES_TUPLES_OK:
    case PGRES_COMMAND_OK:
        return true;
    default:
        return statement_failed(session, result, err);
    }
}

bool pg_session_run(struct pg_session *session, const char *statement, session_row *on_row,
                    void *context, struct error *err)
{
    /* The extended protocol takes one statement only, so none can end the transaction first. */
    if (!PQsendQueryParams(session->connection, statement, 0, NULL, NULL, NULL, NULL, 0))
        return connection_failed(session, err);
    PQsetSingleRowMode(session->connection);
    bool failed = false;
    while (wait_for_result(session, failed ? &(struct error){0} : err)) {
        PGresult *result = PQgetResult(session->connection);
        if (!result)
            return !failed;
        bool is_row = PQresultStatus(result) == PGRES_SINGLE_TUPLE;
        failed = failed || !take_result(session, result, on_row, context, err);
        PQclear(result);
        /* After the server's own error, reading on to the end leaves the connection usable. */
        if (failed && is_row)
            break;
    }
    return false;
}

bool pg_session_query(struct pg_session *session, const char *query, session_row *on_row,
                      void *context, struct error *err)
{
    size_t size = strlen(query);
    while (size && (query[size - 1] == ';' || isspace((unsigned char)query[size - 1])))
        size--;
    struct buffer statement = {0};
    /* The line break ends a comment that closes the query. */
    buffer_printf(&statement, "SELECT row_to_json(lookupd_row.*) FROM (%.*s\n) lookupd_row",
                  (int)size, query);
    bool done = buffer_string(&statement)
                    ? pg_session_run(session, statement.data, on_row, context, err)
                    : error_no_memory(err);
    buffer_free(&statement);
    return done;
}

/* A pooler such as PgBouncer drops a server connection that is left in a transaction. That is
 * wanted only in the middle of a statement, as the way to stop it. */
void pg_session_close(struct pg_session *session)
{
    PGTransactionStatusType status = PQtransactionStatus(session->connection);
    if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
        pg_session_run(session, "ROLLBACK", NULL, NULL, &(struct error){0});
    PQfinish(session->connection);
    session->connection = NULL;
}
