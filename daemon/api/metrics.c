/* /metrics, in Prometheus's text format. */
#include <inttypes.h>

#include "daemon/api/actions.h"
#include "daemon/base/memory.h"
#include "proto/release.h"
#include "proto/timestamp.h"

/* name, type, help, its value for `status` */
#define TABLE_METRICS(X)                                                                           \
    X(lookups_total, "counter", "Keys looked up.", status->traffic.keys)                           \
    X(misses_total, "counter", "Keys looked up and not found.", status->traffic.misses)            \
    X(loads_total, "counter", "Versions loaded.", status->versions.loads)                          \
    X(load_failures_total, "counter", "Polls that ended in an error.", status->failures)           \
    X(load_duration_seconds, "gauge", "How long the serving version took to load.",                \
      status->versions.load_seconds)                                                               \
    X(table_rows, "gauge", "Rows in the serving version.",                                         \
      status->versions.serving ? status->versions.serving->image->rows : 0)                        \
    X(table_bytes, "gauge", "Size of the serving version.", status->versions.bytes)                \
    X(table_serving, "gauge", "1 if the table has a version to serve.",                            \
      status->versions.serving != NULL)                                                            \
    X(table_error, "gauge", "1 if the table's status holds an error.",                             \
      status->error.code != ERROR_NONE)                                                            \
    X(table_degraded, "gauge", "1 if /v1/health lists a problem of the table.",                    \
      health_is_degraded(status, timestamp_now()))                                                 \
    X(table_pinned, "gauge", "1 if a version is pinned.", status->versions.pinned[0] != '\0')      \
    X(table_layers, "gauge", "Layers in the serving version.", status->versions.layers)            \
    X(history_bytes, "gauge", "Disk space that the table's versions take.",                        \
      status->versions.history_bytes)                                                              \
    X(history_cut_short, "gauge",                                                                  \
      "1 if a lack of room has dropped versions that history would keep.",                         \
      status->versions.history_cut_short)                                                          \
    X(publish_behind, "gauge",                                                                     \
      "1 if the table has publish, and followers do not get the serving version.",                 \
      is_unpublished(status))                                                                      \
    X(loaded_timestamp_seconds, "gauge", "When the serving version was loaded, or 0.",             \
      seconds(status->versions.loaded_at))                                                         \
    X(source_modified_timestamp_seconds, "gauge",                                                  \
      "When the serving version's source was written, or 0.",                                      \
      seconds(status->versions.source_modified_at))                                                \
    X(last_good_poll_timestamp_seconds, "gauge", "When a poll last ended without error, or 0.",    \
      seconds(status->good_poll_at))                                                               \
    X(poll_running_seconds, "gauge", "How long the poll in progress has run, or 0.",               \
      status->polling_since ? seconds(timestamp_now() - status->polling_since) : 0)

static double seconds(int64_t milliseconds)
{
    return (double)milliseconds / 1e3;
}

static bool is_unpublished(const struct table_status *status)
{
    const struct version *serving = status->versions.serving;
    return status->settings->publish && serving && strcmp(status->published, serving->id) != 0;
}

#define X(name, type, help, value)                                                                 \
    static double read_##name(const struct table_status *status)                                   \
    {                                                                                              \
        return (double)(value);                                                                    \
    }
TABLE_METRICS(X)
#undef X

static const struct table_metric {
    const char *name;
    const char *type;
    const char *help;
    double (*read)(const struct table_status *status);
} table_metrics[] = {
#define X(name, type, help, value) {#name, type, help, read_##name},
    TABLE_METRICS(X)
#undef X
};

static void describe(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP lookupd_%s %s\n# TYPE lookupd_%s %s\n", name, help, name, type);
}

/* Leaves the braces open for further labels. A table's name holds no line break. */
static void begin_sample(struct buffer *out, const char *name, const struct table_status *status)
{
    buffer_printf(out, "lookupd_%s{table=\"", name);
    for (const char *at = status->settings->name; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *at);
    }
    buffer_append_byte(out, '"');
}

static void write_histogram(struct buffer *out, const struct table_status *status)
{
    uint64_t requests = 0;
    for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        requests += status->traffic.requests[bucket];
        begin_sample(out, "request_duration_seconds_bucket", status);
        if (bucket < COUNT_OF(query_latency_bounds))
            buffer_printf(out, ",le=\"%g\"", (double)query_latency_bounds[bucket] / 1e9);
        else
            buffer_append_string(out, ",le=\"+Inf\"");
        buffer_printf(out, "} %" PRIu64 "\n", requests);
    }
    begin_sample(out, "request_duration_seconds_sum", status);
    buffer_printf(out, "} %.9f\n", (double)status->traffic.nanoseconds / 1e9);
    begin_sample(out, "request_duration_seconds_count", status);
    buffer_printf(out, "} %" PRIu64 "\n", requests);
}

static void write_process(const struct call *call)
{
    struct buffer *out = call->out;
    describe(out, "build_info", "gauge", "The release, as a label.");
    buffer_append_string(out, "lookupd_build_info{release=\"" LOOKUPD_RELEASE "\"} 1\n");
    describe(out, "certificate_expiry_timestamp_seconds", "gauge",
             "When the TLS certificate expires.");
    if (call->settings->tls)
        buffer_printf(out, "lookupd_certificate_expiry_timestamp_seconds %" PRId64 "\n",
                      tls_context_expiry(call->settings->tls));
    /* The memory in use tells of the size and the reloads of other teams' tables. */
    if (grant_is_narrow(call->query.grant))
        return;
    describe(out, "memory_used_bytes", "gauge", "What tables, builds and buffers have taken.");
    buffer_printf(out, "lookupd_memory_used_bytes %" PRIu64 "\n", memory_used());
    describe(out, "memory_limit_bytes", "gauge", "What they may take: limits.memory.");
    buffer_printf(out, "lookupd_memory_limit_bytes %" PRIu64 "\n", memory_limit());
}

static enum call_step respond_metrics(struct call *call, const struct table_status *statuses,
                                      size_t count)
{
    struct buffer *out = call->out;
    write_process(call);
    for (size_t m = 0; m < COUNT_OF(table_metrics); m++) {
        const struct table_metric *metric = &table_metrics[m];
        describe(out, metric->name, metric->type, metric->help);
        for (size_t i = 0; i < count; i++) {
            begin_sample(out, metric->name, &statuses[i]);
            buffer_printf(out, "} %.15g\n", metric->read(&statuses[i]));
        }
    }
    describe(out, "request_duration_seconds", "histogram",
             "From a lookup request's last byte until its answer is ready to send.");
    for (size_t i = 0; i < count; i++)
        write_histogram(out, &statuses[i]);
    return call_respond(call, 200, "text/plain; version=0.0.4; charset=utf-8");
}

static enum call_step write_metrics(struct call *call)
{
    return tables_respond_from_all(call, respond_metrics);
}

const struct action metrics_action = {.place = PLACE_WORKER, .step = write_metrics};
