#include "daemon/service.h"

#include <signal.h>

#include "daemon/api/api.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/redact.h"
#include "daemon/http/server.h"
#include "daemon/supervisor.h"
#include "proto/release.h"
#include "proto/timestamp.h"

enum { DRAIN_LOOK_MS = 5, FOREVER = 0 };

struct service {
    const struct invocation *invocation;
    const struct settings
        *first; /* from the start, for the settings that only a restart can change */
    struct settings *settings;
    sigset_t signals;
    struct listeners listeners;
    struct catalog *catalog;
    struct api *api;
    struct server *server;
};

/* Checks the sockets themselves: one that was inherited, or opened before a reload, may not be in
 * the config. */
static bool check_exposure(const struct listeners *listeners, const struct settings *settings,
                           struct error *err)
{
    for (const struct listener *open = listeners->each; open < listeners->each + listeners->count;
         open++) {
        if (open->over_tls && !settings->tls)
            return error_set(err, ERROR_BAD_CONFIG,
                             "the open socket %s speaks TLS, so `tls` must stay until a restart",
                             open->address);
        if (open->beyond_loopback && settings_leave_exposed(settings, open->over_tls))
            return error_set(err, ERROR_BAD_CONFIG,
                             "other machines can reach the open socket %s; set `token_file` or "
                             "`tokens`, or \"public\": true to let anyone read every table",
                             open->address);
    }
    return true;
}

/* With `tls` set, an inherited TCP socket speaks it unless `listen` has only plain addresses with
 * its port. */
static bool inherits_tls(const struct listener *listener, const struct settings *settings)
{
    bool listed_plain = false;
    if (!settings->tls || !listener->over_tcp)
        return false;
    for (size_t i = 0; !settings->listen_is_default && i < settings->listen.count; i++) {
        struct text address = text_of(settings->listen.names[i]);
        if (!text_ends_with(address, strrchr(listener->address, ':')))
            continue;
        if (text_starts_with(address, "tls:"))
            return true;
        listed_plain = true;
    }
    return !listed_plain;
}

static bool open_listeners(struct listeners *listeners, const struct settings *settings,
                           struct error *err)
{
    listeners->tls = settings->tls;
    if (!supervisor_take_sockets(listeners, err))
        return false;
    for (size_t i = 0; i < listeners->count; i++)
        listeners->each[i].over_tls = inherits_tls(&listeners->each[i], settings);
    return (listeners->count || listeners_bind(listeners, settings->listen, err)) &&
           check_exposure(listeners, settings, err);
}

static void log_listeners(const struct listeners *listeners)
{
    bool uses_tls = false;
    if (listeners->each[0].inherited)
        log_event(LEVEL_INFO, NULL, "using the sockets from systemd in place of `listen`");
    for (size_t i = 0; i < listeners->count; i++) {
        log_event(LEVEL_INFO, NULL, "listening on %s%s", listeners->each[i].address,
                  listeners->each[i].over_tls ? " with TLS" : "");
        uses_tls |= listeners->each[i].over_tls;
    }
    if (listeners->tls && !uses_tls)
        log_event(LEVEL_WARNING, NULL,
                  "nothing is encrypted: `tls` is only for addresses such as tls:HOST:PORT");
}

static bool start(struct service *service, struct error *err)
{
    struct settings *settings = service->settings;
    struct listeners *listeners = &service->listeners;
    unsigned loops = (unsigned)settings->threads;
    memory_set_limit(settings->limits.memory);
    if (!open_listeners(listeners, settings, err))
        return false;
    service->catalog = catalog_open(settings, err);
    if (service->catalog)
        service->api = api_create(service->catalog, loops, err);
    for (size_t i = 0; service->api && i < listeners->count; i++)
        if (!listeners->each[i].over_tcp &&
            !text_starts_with(text_of(listeners->each[i].address), "unix:@"))
            share_add_socket_file(api_share(service->api),
                                  listeners->each[i].address + strlen("unix:"));
    if (service->api)
        service->server =
            server_start(listeners, loops, &settings->limits, api_handler(service->api), err);
    if (!service->server)
        return false;

    log_event(LEVEL_INFO, NULL, "lookupd " LOOKUPD_RELEASE " started, with %u event loop%s", loops,
              loops == 1 ? "" : "s");
    log_listeners(listeners);
    supervisor_ready("Serving");
    return true;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_names(struct name_list a, struct name_list b)
{
    bool same = a.count == b.count;
    for (size_t i = 0; same && i < a.count; i++)
        same = same_text(a.names[i], b.names[i]);
    return same;
}

static void warn_unless(bool same, const char *setting)
{
    if (!same)
        log_event(LEVEL_WARNING, NULL, "the change to `%s` needs a restart", setting);
}

static bool apply(struct service *service, struct settings *settings, struct error *err)
{
    if (!check_exposure(&service->listeners, settings, err))
        return false;
    /* Raised first, for the loads that the new config starts at once. */
    if (settings->limits.memory > memory_limit())
        memory_set_limit(settings->limits.memory);
    bool applied = catalog_configure(service->catalog, settings, err);
    memory_set_limit((applied ? settings : service->settings)->limits.memory);
    if (!applied)
        return false;
    settings_release(service->settings);
    service->settings = settings_hold(settings);
    server_set_limits(service->server, &settings->limits);
    server_set_tls(service->server, settings->tls);
    log_use_json(settings->json_logs);
    warn_unless(same_names(settings->listen, service->first->listen), "listen");
    warn_unless(settings->threads == service->first->threads, "threads");
    warn_unless(same_text(settings->state_dir, service->first->state_dir), "state_dir");
    return true;
}

static void log_mistake(const struct error *mistake)
{
    log_event(LEVEL_ERROR, NULL, "%s", mistake->message);
}

static void reload(struct service *service)
{
    supervisor_reloading();
    struct error err;
    struct invocation invocation = *service->invocation;
    invocation.report_earlier = log_mistake;
    struct settings *settings = settings_load(&invocation, &err);
    if (settings && apply(service, settings, &err)) {
        log_event(LEVEL_INFO, NULL, "reloaded the config");
        supervisor_ready("Serving");
    } else {
        error_prepend(&err, "the reload failed, so the old config stays");
        log_event(LEVEL_ERROR, NULL, "%s", err.message);
        redact_error(&err);
        supervisor_ready(err.message);
    }
    settings_release(settings);
}

/* The signal, or a number below 0 if none came in time. */
static int await_signal(const struct service *service, int64_t milliseconds)
{
    struct timespec timeout = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    return sigtimedwait(&service->signals, NULL, milliseconds == FOREVER ? NULL : &timeout);
}

static bool asks_to_stop(int signal)
{
    return signal == SIGTERM || signal == SIGINT;
}

static void serve(struct service *service)
{
    int64_t interval = supervisor_feeding_interval_ms();
    for (int signal; !asks_to_stop(signal = await_signal(service, interval));) {
        if (interval && server_is_turning(service->server))
            supervisor_feed_watchdog();
        if (signal == SIGHUP)
            reload(service);
    }
}

/* A second signal ends the wait. */
static void drain(struct service *service)
{
    supervisor_stopping();
    /* First, since a successor may serve later versions once the listeners have closed. */
    share_stop(api_share(service->api));
    server_drain(service->server);
    log_event(LEVEL_INFO, NULL, "stopping: finishing the requests in progress");
    catalog_stop(service->catalog);
    int64_t began = monotonic_ms();
    while (!server_is_drained(service->server) &&
           monotonic_ms() - began < service->settings->drain_timeout_ms &&
           !asks_to_stop(await_signal(service, DRAIN_LOOK_MS))) {
    }
    unsigned left = server_connections(service->server);
    if (left)
        log_event(LEVEL_WARNING, NULL, "cutting %u unfinished connection%s", left,
                  left == 1 ? "" : "s");
}

bool service_run(const struct invocation *invocation, struct settings *settings, struct error *err)
{
    struct service service = {invocation, settings, settings_hold(settings), .catalog = NULL};
    sigemptyset(&service.signals);
    sigaddset(&service.signals, SIGHUP);
    sigaddset(&service.signals, SIGINT);
    sigaddset(&service.signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &service.signals, NULL);

    bool started = start(&service, err);
    if (started) {
        serve(&service);
        drain(&service);
        server_stop(service.server);
    } else if (service.catalog) {
        catalog_stop(service.catalog);
    }
    api_free(service.api);
    if (service.catalog)
        catalog_close(service.catalog);
    listeners_free(&service.listeners);
    settings_release(service.settings);
    if (started)
        log_event(LEVEL_INFO, NULL, "stopped");
    return started;
}
