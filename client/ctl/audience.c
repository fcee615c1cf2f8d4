#include "client/ctl/remote.h"

static bool add_condition(json_t *body, const struct verb_call *call, const char *name)
{
    if (!call_option(call, name))
        return true;
    json_t *segments = json_array();
    if (json_object_set_new(body, name, segments))
        return false;
    const char *list;
    for (size_t i = 0; (list = call_option_at(call, name, i)); i++)
        for (struct text rest = text_of(list), segment; text_split(&rest, ',', &segment);) {
            segment = text_trim(segment);
            if (json_array_append_new(segments, json_stringn(segment.data, segment.size)))
                return false;
        }
    return true;
}

static int print_audience(struct ctl_remote *remote, const struct verb_call *call,
                          const json_t *body)
{
    remote_aim(remote, call->operands[0], "/audience");
    remote_add(remote, "version", call_option(call, "version"));
    remote_add(remote, "as_of", call_option(call, "as-of"));
    if (call_option(call, "members")) {
        remote_add(remote, "members", "true");
        return remote_print(remote, "POST", body);
    }
    json_t *answer = remote_json(remote, "POST", body);
    if (!answer)
        return EXIT_FAILED;
    if (call_option(call, "json"))
        print_json(answer);
    else
        buffer_printf(&output, "%lld\n", json_integer_value(json_object_get(answer, "count")));
    json_decref(answer);
    return EXIT_DONE;
}

static int ask(struct ctl_remote *remote, const struct verb_call *call)
{
    json_t *body = json_object();
    int status;
    if (!body || !add_condition(body, call, "all") || !add_condition(body, call, "any") ||
        !add_condition(body, call, "none"))
        status = call_misused(call, "segments must be UTF-8 text");
    else
        status = print_audience(remote, call, body);
    json_decref(body);
    return status;
}

static const struct verb_option options[] = {
    {"all", "A,B", "ids that are in every one of these segments", .repeats = true},
    {"any", "A,B", "and in at least one of these", .repeats = true},
    {"none", "A,B", "and in none of these", .repeats = true},
    {"members", .help = "print the ids, one per line, instead of their number"},
    OPTION_VERSION,
    OPTION_AS_OF,
    OPTION_JSON,
    {0},
};

const struct verb verb_audience = {
    .name = "audience",
    .operands = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Count or list the ids in a combination of segments",
    .example = "lookupctl audience people --all 12,40 --none 7 --members",
    .options = options,
    .reach = REACH_DAEMON,
    .run_on_daemon = ask,
};
