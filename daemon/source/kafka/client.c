#include "daemon/source/kafka/client.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "daemon/base/files.h"
#include "daemon/base/memory.h"
#include "daemon/runtime/thread_pool.h"
#include "daemon/source/canonical.h"
#include "daemon/source/fetch.h"
#include "proto/timestamp.h"

/* A request cannot be cancelled, so it gets longer than this only once the broker proves slow. */
enum { USUAL_TIMEOUT_MS = 1000, TIMEOUT_GROWTH = 4, RETRY_PAUSE_MS = 100 };

/* librdkafka 2.6.1. Older ones repeat the client's nonce in a SCRAM login. */
enum { FIRST_WITH_SOUND_SCRAM = 0x02060100 };

enum { USUAL_PORT = 9092, PARTITION_COUNT = 0 };

#define TOPIC_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static const struct string_pair usual_properties[] = {
    {"client.id", "lookupd"},
    /* A fetch of partitions that are at their end holds up the others for this long. */
    {"fetch.wait.max.ms", "5"},
    {"check.crcs", "true"},
};

/* Users cannot override these, since reading exactly the listed offsets depends on them. */
static const struct string_pair fixed_properties[] = {
    {"enable.partition.eof", "true"},      {"enable.auto.commit", "false"},
    {"auto.commit.enable", "false"},       {"auto.offset.reset", "error"},
    {"allow.auto.create.topics", "false"},
};

static struct text brokers_of(const struct source_options *options)
{
    const char *start = options->url + strlen("kafka://");
    return (struct text){start, strcspn(start, "/")};
}

static const char *topic_of(const struct source_options *options)
{
    struct text brokers = brokers_of(options);
    return brokers.data + brokers.size + (brokers.data[brokers.size] == '/');
}

/* librdkafka's own message would repeat the value. */
static bool set_property(rd_kafka_conf_t *conf, const char *name, const char *value,
                         struct error *err)
{
    char unused[1];
    rd_kafka_conf_res_t result = rd_kafka_conf_set(conf, name, value, unused, sizeof unused);
    return result == RD_KAFKA_CONF_OK ||
           error_set(err, ERROR_BAD_CONFIG, "librdkafka %s the property %s",
                     result == RD_KAFKA_CONF_UNKNOWN ? "does not know" : "refuses the value of",
                     QUOTED(text_of(name)));
}

static bool set_properties(rd_kafka_conf_t *conf, struct pair_list list, struct error *err)
{
    for (size_t i = 0; i < list.count; i++)
        if (!set_property(conf, list.pairs[i].name, list.pairs[i].value, err))
            return false;
    return true;
}

static bool set_property_files(rd_kafka_conf_t *conf, struct pair_list list, struct error *err)
{
    for (size_t i = 0; i < list.count; i++) {
        char *value = file_read_secret(list.pairs[i].value, err);
        bool set = value && set_property(conf, list.pairs[i].name, value, err);
        free(value);
        if (!set)
            return error_wrap(err, "property_files");
    }
    return true;
}

bool kafka_client_check(const struct source_options *options, struct error *err)
{
    const char *topic = topic_of(options);
    if (!brokers_of(options).size || !*topic || topic[strspn(topic, TOPIC_LETTERS)] ||
        strchr(options->url, '@'))
        return error_set(err, ERROR_BAD_CONFIG,
                         "expected kafka://HOST:PORT,HOST:PORT/TOPIC; credentials go in "
                         "`properties` and `property_files`");
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool fine = set_properties(conf, options->properties, err);
    rd_kafka_conf_destroy(conf);
    return fine;
}

bool kafka_client_identify(const struct source_options *options, struct buffer *identity,
                           struct error *err)
{
    (void)err;
    struct buffer servers = {0};
    struct text brokers = brokers_of(options);
    for (struct text broker; text_split(&brokers, ',', &broker);) {
        broker = text_trim(broker);
        const char *colon =
            text_ends_with(broker, "]") ? NULL : memrchr(broker.data, ':', broker.size);
        if (colon)
            canonical_add_server(&servers, text_between(broker.data, colon),
                                 strtoul(colon + 1, NULL, 10));
        else if (broker.size)
            canonical_add_server(&servers, broker, USUAL_PORT);
    }
    buffer_append_string(identity, "kafka://");
    canonical_append_servers(&servers, identity);
    buffer_printf(identity, "/%s", topic_of(options));
    return true;
}

/* Runs inside rd_kafka_poll, so on the fetching thread. */
static void note_error(rd_kafka_t *handle, int code, const char *reason, void *context)
{
    struct kafka_client *client = context;
    (void)handle;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || client->login_failed)
        return;
    snprintf(client->last_error, sizeof client->last_error, "%s", reason);
    client->login_failed = code == RD_KAFKA_RESP_ERR__AUTHENTICATION;
}

static void forget_error(struct kafka_client *client)
{
    client->last_error[0] = '\0';
    client->login_failed = false;
}

uint64_t kafka_prefetch_share(int32_t partitions)
{
    enum { BUDGET_SHARE = 16, MOST = 128 << 20, LEAST_EACH = 64 << 10 };
    return MAX(MIN(memory_limit() / BUDGET_SHARE, MOST) / (uint64_t)MAX(partitions, 1), LEAST_EACH);
}

static bool set_amount(rd_kafka_conf_t *conf, const char *name, uint64_t amount, struct error *err)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, amount);
    return set_property(conf, name, digits, err);
}

/* A queue is full at a quarter of its memory in bytes, or a quarter in overhead. The other half is
 * for the one fetch that may overfill it, in which a small message takes many times its size. */
static bool limit_prefetch(rd_kafka_conf_t *conf, uint64_t prefetch, struct error *err)
{
    return set_amount(conf, "queued.max.messages.kbytes", prefetch / 4 >> 10, err) &&
           set_amount(conf, "queued.min.messages", prefetch / 4 / MESSAGE_OVERHEAD, err) &&
           set_amount(conf, "max.partition.fetch.bytes", MIN(prefetch / 32, 1 << 20), err);
}

static bool configure(struct kafka_client *client, rd_kafka_conf_t *conf, struct error *err)
{
    const struct source_options *options = client->options;
    struct text brokers = brokers_of(options);
    char *servers = strndup(brokers.data, brokers.size);
    bool done = (servers || error_no_memory(err)) &&
                set_properties(
                    conf, (struct pair_list){usual_properties, COUNT_OF(usual_properties)}, err) &&
                limit_prefetch(conf, client->prefetch, err) &&
                set_properties(conf, options->properties, err) &&
                set_property_files(conf, options->property_files, err) &&
                set_properties(
                    conf, (struct pair_list){fixed_properties, COUNT_OF(fixed_properties)}, err) &&
                set_property(conf, "bootstrap.servers", servers, err);
    free(servers);
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_error_cb(conf, note_error);
    rd_kafka_conf_set_log_cb(conf, NULL);
    return done;
}

bool kafka_client_open(struct kafka_client *client, struct error *err)
{
    if (client->handle)
        return true;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    char problem[256];
    if (configure(client, conf, err) &&
        !(client->handle = rd_kafka_new(RD_KAFKA_CONSUMER, conf, problem, sizeof problem)))
        error_format(err, ERROR_BAD_CONFIG, "properties: %s", problem);
    if (!client->handle) {
        rd_kafka_conf_destroy(conf);
        return false;
    }
    forget_error(client);
    client->topic = rd_kafka_topic_new(client->handle, topic_of(client->options), NULL);
    return client->topic || kafka_client_fail(client, rd_kafka_last_error(), err);
}

enum { PROPERTY_SIZE = 64 };

static const char *property_of(const struct kafka_client *client, const char *name,
                               char value[PROPERTY_SIZE])
{
    size_t size = PROPERTY_SIZE;
    rd_kafka_conf_res_t result =
        rd_kafka_conf_get(rd_kafka_conf(client->handle), name, value, &size);
    return result == RD_KAFKA_CONF_OK ? value : "";
}

bool kafka_client_digest_topic(struct kafka_client *client, struct digest *topic_digest,
                               struct error *err)
{
    struct buffer text = {0};
    char *cluster = rd_kafka_clusterid(client->handle, 0);
    kafka_client_identify(client->options, &text, err);
    buffer_printf(&text, " %s %s", cluster ?: "",
                  property_of(client, "isolation.level", (char[PROPERTY_SIZE]){0}));
    if (cluster)
        rd_kafka_mem_free(client->handle, cluster);
    *topic_digest = digest_of(buffer_text(&text));
    bool done = !text.failed || error_no_memory(err);
    buffer_free(&text);
    return done;
}

static bool may_be_scram_fault(const struct kafka_client *client)
{
    const char *mechanism = property_of(client, "sasl.mechanisms", (char[PROPERTY_SIZE]){0});
    return client->login_failed && rd_kafka_version() < FIRST_WITH_SOUND_SCRAM &&
           text_starts_with(text_of(mechanism), "SCRAM");
}

bool kafka_client_fail(struct kafka_client *client, rd_kafka_resp_err_t cause, struct error *err)
{
    enum error_code code = ERROR_SOURCE_UNAVAILABLE;
    if (cause == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        code = ERROR_SOURCE_MISSING;
    else if (cause == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        code = ERROR_SOURCE_FORBIDDEN;
    rd_kafka_poll(client->handle, 0);
    error_format(err, client->login_failed ? ERROR_SOURCE_FORBIDDEN : code,
                 "cannot read topic %s: %s%s%s", topic_of(client->options), rd_kafka_err2str(cause),
                 client->last_error[0] ? "; " : "", client->last_error);
    if (may_be_scram_fault(client))
        error_format(err, err->code,
                     "%s; if the password is right, the cause is librdkafka %s: before 2.6.1 it "
                     "sends a SCRAM nonce that Kafka 4 refuses, so install a newer one or use "
                     "another `sasl.mechanism`",
                     err->message, rd_kafka_version_str());
    return false;
}

static int request_timeout(const struct kafka_client *client)
{
    return (int)MIN(MAX(client->request_timeout_ms, USUAL_TIMEOUT_MS), INT_MAX);
}

static rd_kafka_resp_err_t count_partitions(struct kafka_client *client,
                                            struct kafka_partitions *partitions)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t result =
        rd_kafka_metadata(client->handle, false, client->topic, &metadata, request_timeout(client));
    if (result)
        return result;
    result =
        metadata->topic_cnt ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (!result && !(partitions->count = metadata->topics[0].partition_cnt))
        result = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    rd_kafka_metadata_destroy(metadata);
    return result;
}

/* Not rd_kafka_query_watermark_offsets: that outlasts its timeout if the broker goes away. */
static rd_kafka_resp_err_t find_offsets(struct kafka_client *client,
                                        struct kafka_partitions *partitions, int64_t which)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(partitions->count);
    for (int32_t i = 0; i < partitions->count; i++)
        rd_kafka_topic_partition_list_add(list, topic_of(client->options), i)->offset = which;
    rd_kafka_resp_err_t result =
        rd_kafka_offsets_for_times(client->handle, list, request_timeout(client));
    for (int i = 0; !result && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *found = &list->elems[i];
        struct kafka_partition *partition = &partitions->all[found->partition];
        *(which == RD_KAFKA_OFFSET_END ? &partition->end : &partition->start) = found->offset;
        result = found->err || found->offset >= 0 ? found->err : RD_KAFKA_RESP_ERR__TIMED_OUT;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return result;
}

/* Asks for the number of partitions if `which` is PARTITION_COUNT, else for those offsets. */
static bool keep_trying(int64_t which, struct kafka_client *client, const atomic_bool *cancelled,
                        struct kafka_partitions *partitions, struct error *err)
{
    int64_t timeout = client->options->connect_timeout_ms;
    int64_t deadline = monotonic_ms() + timeout;
    while (check_cancelled(cancelled, err)) {
        int64_t asked_at = monotonic_ms();
        rd_kafka_resp_err_t cause = which == PARTITION_COUNT
                                        ? count_partitions(client, partitions)
                                        : find_offsets(client, partitions, which);
        int64_t took = monotonic_ms() - asked_at;
        task_note_server_delay(took);
        /* Only a timeout shows a slow broker. Without a connection, a longer wait is of no use. */
        if (!cause || cause == RD_KAFKA_RESP_ERR__TIMED_OUT)
            client->request_timeout_ms = MIN(TIMEOUT_GROWTH * took, timeout);
        if (!cause)
            return true;
        kafka_client_fail(client, cause, err);
        if (err->code != ERROR_SOURCE_UNAVAILABLE || monotonic_ms() >= deadline ||
            !fetch_sleep(cancelled, RETRY_PAUSE_MS, err))
            break;
    }
    return false;
}

bool kafka_client_list_offsets(struct kafka_client *client, const atomic_bool *cancelled,
                               struct kafka_partitions *partitions, struct error *err)
{
    if (!keep_trying(PARTITION_COUNT, client, cancelled, partitions, err))
        return false;
    if (!(partitions->all = calloc((size_t)partitions->count, sizeof *partitions->all)))
        return error_no_memory(err);
    if (!keep_trying(RD_KAFKA_OFFSET_BEGINNING, client, cancelled, partitions, err) ||
        !keep_trying(RD_KAFKA_OFFSET_END, client, cancelled, partitions, err))
        return false;
    rd_kafka_poll(client->handle, 0);
    forget_error(client);
    return true;
}

void kafka_client_close(struct kafka_client *client)
{
    if (client->topic)
        rd_kafka_topic_destroy(client->topic);
    if (client->handle)
        rd_kafka_destroy(client->handle);
    client->topic = NULL;
    client->handle = NULL;
}
