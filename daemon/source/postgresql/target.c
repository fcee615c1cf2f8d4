#include "daemon/source/postgresql/target.h"

#include <stdlib.h>

#include "daemon/source/canonical.h"

enum { USUAL_PORT = 5432 };

const char *target_parameter(const PQconninfoOption *target, const char *name)
{
    while (target->keyword && strcmp(target->keyword, name) != 0)
        target++;
    return target->val ?: "";
}

/*
 * libpq applies a service file only when connecting. So this starts a connection with an invalid
 * sslmode, which libpq refuses after it has resolved the parameters and before it opens a socket.
 */
PQconninfoOption *target_resolve(const char *url, struct error *err)
{
    const char *names[] = {"dbname", "sslmode", NULL};
    const char *values[] = {url, "never-connect", NULL};
    PGconn *connection = PQconnectStartParams(names, values, true);
    PQconninfoOption *target = connection ? PQconninfo(connection) : NULL;
    if (!target) {
        (void)error_no_memory(err);
    } else if (!*target_parameter(target, "dbname")) {
        const char *message = PQerrorMessage(connection);
        error_format(err, ERROR_BAD_CONFIG, "libpq says: %.*s", (int)strcspn(message, "\n"),
                     message);
        PQconninfoFree(target);
        target = NULL;
    }
    PQfinish(connection);
    return target;
}

static bool element_at(const char *list, size_t index, struct text *element)
{
    struct text rest = text_of(list);
    for (size_t i = 0; text_split(&rest, ',', element); i++)
        if (i == index)
            return true;
    *element = TEXT("");
    return false;
}

bool target_host_at(const PQconninfoOption *target, size_t index, struct target_host *host)
{
    const char *ports = target_parameter(target, "port");
    element_at(ports, strchr(ports, ',') ? index : 0, &host->port);
    bool has_name = element_at(target_parameter(target, "host"), index, &host->name);
    return element_at(target_parameter(target, "hostaddr"), index, &host->address) || has_name;
}

/* Server settings such as search_path, however each is spelled: `-c a=b`, `-ca=b`, `--a=b`. */
static void append_settings(struct buffer *identity, struct text options)
{
    for (struct text setting; text_split(&options, ' ', &setting);) {
        if (text_starts_with(setting, "-c") || text_starts_with(setting, "--"))
            setting = (struct text){setting.data + 2, setting.size - 2};
        if (setting.size && !memmem(setting.data, setting.size, "timeout=", strlen("timeout="))) {
            buffer_append_byte(identity, ' ');
            buffer_append_text(identity, setting);
        }
    }
}

/* The user counts, since its schema and its row security policies decide what a query gives. */
bool target_identify(const struct source_options *options, struct buffer *identity,
                     struct error *err)
{
    PQconninfoOption *target = target_resolve(options->url, err);
    if (!target)
        return false;
    struct buffer servers = {0};
    struct target_host host;
    for (size_t i = 0; target_host_at(target, i, &host); i++)
        canonical_add_server(&servers, host.address.size ? host.address : host.name,
                             host.port.size ? strtoul(host.port.data, NULL, 10) : USUAL_PORT);
    buffer_append_string(identity, "postgresql://");
    canonical_append_servers(&servers, identity);
    buffer_printf(identity, "\ndbname=%s\nuser=%s\noptions=", target_parameter(target, "dbname"),
                  target_parameter(target, "user"));
    append_settings(identity, text_of(target_parameter(target, "options")));
    PQconninfoFree(target);
    return true;
}
