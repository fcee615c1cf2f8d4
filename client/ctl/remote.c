#include "client/ctl/remote.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/lib/target.h"
#include "proto/percent.h"

enum { LONGEST_SECONDS = 1000000 };

size_t remote_count(const struct verb_call *call)
{
    size_t count = 1;
    while (call_option_at(call, "url", count))
        count++;
    return count;
}

/* Zero seconds become the library's -1: no timeout, or no retry. */
static int read_seconds(const struct verb_call *call, const char *name, int *milliseconds)
{
    const char *text = call_option(call, name);
    if (!text)
        return EXIT_DONE;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "s") != 0) ||
        !(seconds >= 0 && seconds <= LONGEST_SECONDS))
        return call_misused(call, "--%s takes a number of seconds", name);
    *milliseconds = seconds > 0 ? (int)(seconds * 1000 + 0.999) : -1;
    return EXIT_DONE;
}

int remote_open(struct ctl_remote *remote, const struct verb_call *call, size_t index,
                const struct lookup_options *defaults)
{
    *remote = (struct ctl_remote){.url = call_option_at(call, "url", index)};
    if (!remote->url)
        remote->url = getenv("LOOKUP_URL");
    if (!remote->url || !*remote->url)
        remote->url = LOOKUP_DEFAULT_URL;
    if (!text_starts_with(text_of(remote->url), "unix:") && strpbrk(remote->url, "@?#"))
        return call_misused(call, "the daemon's URL takes no user, password or query");

    struct lookup_options options = defaults ? *defaults : (struct lookup_options){0};
    options.url = remote->url;
    options.token = getenv("LOOKUP_TOKEN");
    options.token_file = call_option(call, "token-file");
    int status = read_seconds(call, "timeout", &options.timeout_ms);
    if (!status)
        status = read_seconds(call, "retry", &options.retry_ms);
    if (status)
        return status;
    remote->client = lookup_open(&options);
    /* Like a wrong option, a failure here is reported by the first request. */
    lookup_use_tls(
        remote->client,
        &(struct lookup_tls){
            .ca_file = call_option(call, "ca-file") ?: getenv("LOOKUP_CA_FILE"),
            .certificate_file = call_option(call, "cert-file") ?: getenv("LOOKUP_CERT_FILE"),
            .key_file = call_option(call, "key-file") ?: getenv("LOOKUP_KEY_FILE"),
        });
    return EXIT_DONE;
}

void remote_close(struct ctl_remote *remote)
{
    lookup_close(remote->client);
    buffer_free(&remote->target);
}

int remote_run(const struct verb_call *call)
{
    struct ctl_remote remote;
    int status = remote_open(&remote, call, 0, NULL);
    if (!status)
        status = call->verb->run_on_daemon(&remote, call);
    remote_close(&remote);
    return status;
}

int remote_failed(const struct ctl_remote *remote)
{
    return complain("%s", lookup_error(remote->client));
}

void remote_aim(struct ctl_remote *remote, const char *table, const char *route)
{
    buffer_clear(&remote->target);
    buffer_append_string(&remote->target, table ? "/v1/tables/" : "/v1/tables");
    percent_append_encoded(&remote->target, text_of(table ? table : ""), false);
    buffer_append_string(&remote->target, route);
}

void remote_add(struct ctl_remote *remote, const char *name, const char *value)
{
    target_add(&remote->target, name, value);
}

static bool exchange(struct ctl_remote *remote, struct lookup_request request, const json_t *body,
                     struct lookup_text *answer)
{
    char *json = body ? json_dumps(body, JSON_COMPACT) : NULL;
    request.target = buffer_string(&remote->target);
    request.body = (struct lookup_text){json, json ? strlen(json) : 0};
    enum lookup_status status = LOOKUP_NO_MEMORY;
    if (!request.target || (body && !json))
        complain("out of memory");
    else if ((status = lookup_send(remote->client, &request, answer)) && status != LOOKUP_CANCELLED)
        remote_failed(remote);
    free(json);
    return status == LOOKUP_OK;
}

int remote_refuse_answer(const struct ctl_remote *remote)
{
    return complain("%s: the answer is not one that lookupd sends", remote->url);
}

bool remote_text(struct ctl_remote *remote, const char *method, const json_t *body,
                 struct text *text)
{
    struct lookup_text answer = {0};
    bool answered = exchange(remote, (struct lookup_request){.method = method}, body, &answer);
    *text = (struct text){answer.data, answer.size};
    return answered;
}

json_t *remote_json(struct ctl_remote *remote, const char *method, const json_t *body)
{
    struct text answer;
    if (!remote_text(remote, method, body, &answer))
        return NULL;
    json_t *document = json_loadb(answer.data, answer.size, JSON_ALLOW_NUL, NULL);
    if (json_is_object(document))
        return document;
    json_decref(document);
    remote_refuse_answer(remote);
    return NULL;
}

int remote_list(struct ctl_remote *remote, const struct verb_call *call, const char *member,
                void (*print)(const json_t *list))
{
    json_t *answer = remote_json(remote, "GET", NULL);
    if (!answer)
        return EXIT_FAILED;
    if (call_option(call, "json"))
        print_json(answer);
    else
        print(json_object_get(answer, member));
    json_decref(answer);
    return EXIT_DONE;
}

static bool print_bytes(void *context, struct lookup_text bytes)
{
    (void)context;
    buffer_append(&output, bytes.data, bytes.size);
    return output_flush();
}

int remote_stream(struct ctl_remote *remote, struct lookup_request request, const json_t *body)
{
    return exchange(remote, request, body, NULL) ? EXIT_DONE : EXIT_FAILED;
}

int remote_print(struct ctl_remote *remote, const char *method, const json_t *body)
{
    return remote_stream(remote, (struct lookup_request){.method = method, .sink = print_bytes},
                         body);
}

int remote_pin(struct ctl_remote *remote, const struct verb_call *call, struct lookup_query *query)
{
    const char *version = call_option(call, "version");
    *query = (struct lookup_query){.table = call->operands[0],
                                   .column = call_option(call, "column"),
                                   .as_of = call_option(call, "as-of")};
    if (call_option(call, "default") && call_option(call, "keep-missing"))
        return call_misused(call, "give --default or --keep-missing, not both");
    if (version && (query->as_of || (call->verb == &verb_enrich && call_option(call, "at"))))
        return call_misused(call, "give a version or a time, not both");
    if (version && (!*version || strlen(version) >= sizeof query->version))
        return call_misused(call, "%s is no version id", QUOTED(text_of(version)));
    (void)snprintf(query->version, sizeof query->version, "%s", version ? version : "");
    return lookup_pin(remote->client, query) ? remote_failed(remote) : EXIT_DONE;
}

const char *member_string(const json_t *object, const char *name, const char *otherwise)
{
    const char *string = json_string_value(json_object_get(object, name));
    return string ? string : otherwise;
}

void print_json(const json_t *document)
{
    char *json = json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(15));
    output.failed |= !json;
    buffer_printf(&output, "%s\n", json ? json : "");
    free(json);
}
