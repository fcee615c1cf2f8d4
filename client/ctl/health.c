/* A monitoring plugin: one line of verdict, then the problems. */
#include "client/ctl/remote.h"

enum health_verdict { HEALTH_OK, HEALTH_WARNING, HEALTH_CRITICAL, HEALTH_UNKNOWN };

static int announce(enum health_verdict verdict, const char *text)
{
    static const char *const names[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
    buffer_printf(&output, "LOOKUPD %s - ", names[verdict]);
    append_printable(&output, text_of(text));
    buffer_append_byte(&output, '\n');
    return (int)verdict;
}

static void print_problems(const json_t *problems)
{
    size_t i;
    const json_t *problem;
    json_array_foreach(problems, i, problem)
    {
        append_printable(&output, text_of(member_string(problem, "table", "lookupd")));
        buffer_append_string(&output, ": ");
        append_printable(&output, text_of(member_string(problem, "message", "")));
        buffer_append_byte(&output, '\n');
    }
}

static int judge(struct ctl_remote *remote, const json_t *health)
{
    bool ok = !strcmp(member_string(health, "status", ""), "ok");
    int verdict;
    if (lookup_send(remote->client, &(struct lookup_request){.target = "/readyz"}, NULL))
        verdict = announce(HEALTH_CRITICAL, "not ready: a required table has nothing to serve");
    else if (ok)
        verdict = announce(HEALTH_OK, "no table has a problem");
    else
        verdict = announce(HEALTH_WARNING, "degraded, but serving");
    print_problems(json_object_get(health, "problems"));
    return verdict;
}

static int check(struct ctl_remote *remote)
{
    struct lookup_text answer;
    enum lookup_status status =
        lookup_send(remote->client, &(struct lookup_request){.target = "/v1/health"}, &answer);
    json_t *health = json_loadb(answer.data, answer.size, JSON_ALLOW_NUL, NULL);
    int verdict;
    if (member_string(health, "status", NULL))
        verdict = judge(remote, health);
    else if (status == LOOKUP_UNREACHABLE || status == LOOKUP_TIMED_OUT ||
             status == LOOKUP_UNAVAILABLE)
        verdict = announce(HEALTH_CRITICAL, lookup_error(remote->client));
    else
        verdict = announce(HEALTH_UNKNOWN, status ? lookup_error(remote->client)
                                                  : "the answer is not one that lookupd sends");
    json_decref(health);
    return verdict;
}

static int run(const struct verb_call *call)
{
    struct ctl_remote remote;
    struct lookup_options defaults = {.timeout_ms = 10000, .retry_ms = -1};
    int status = remote_open(&remote, call, 0, &defaults);
    if (!status)
        status = check(&remote);
    remote_close(&remote);
    return status;
}

const struct verb verb_health = {
    .name = "health",
    .operands = "",
    .summary = "Check the daemon, as a monitoring plugin",
    .details = "Exits 0 if healthy, 1 if degraded, 2 if down or not ready, 3 if it cannot tell.",
    .example = "lookupctl health --url unix:/run/lookupd.sock",
    .reach = REACH_DAEMON,
    .usage_status = HEALTH_UNKNOWN,
    .run = run,
};
