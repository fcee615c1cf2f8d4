#include <stdlib.h>

#include "client/ctl/remote.h"
#include "proto/json_write.h"

/* As with grep, 1 means "not found" and nothing else. */
enum { EXIT_MISSED = 1, EXIT_TROUBLE = 2 };

static void print_value(const struct verb_call *call, const char *key,
                        const struct lookup_value *value)
{
    const char *fallback = call_option(call, "keep-missing") ? key : call_option(call, "default");
    bool json = call_option(call, "json") != NULL;
    if (!value->found && fallback && json)
        json_write_string(&output, text_of(fallback));
    else if (!value->found && !json)
        append_escaped(&output, text_of(fallback ? fallback : ""), "\r\n");
    else if (json || !value->text.data)
        buffer_append(&output, value->json.data, value->json.size);
    else
        append_escaped(&output, (struct text){value->text.data, value->text.size}, "\r\n");
    buffer_append_byte(&output, '\n');
}

static int print_values(struct ctl_remote *remote, const struct verb_call *call,
                        struct lookup_text *keys, struct lookup_value *values)
{
    size_t count = (size_t)call->operand_count - 1;
    for (size_t i = 0; i < count; i++)
        keys[i] = (struct lookup_text){call->operands[i + 1], strlen(call->operands[i + 1])};
    struct lookup_query query;
    if (remote_pin(remote, call, &query))
        return EXIT_TROUBLE;
    if (lookup_batch(remote->client, &query, keys, count, values)) {
        remote_failed(remote);
        return EXIT_TROUBLE;
    }

    int status = EXIT_DONE;
    bool misses_matter = !call_option(call, "default") && !call_option(call, "keep-missing");
    for (size_t i = 0; i < count; i++) {
        print_value(call, keys[i].data, &values[i]);
        if (!values[i].found && misses_matter) {
            complain("%s has no key %s", query.table, QUOTED(text_of(keys[i].data)));
            status = EXIT_MISSED;
        }
    }
    return output_flush() ? status : EXIT_TROUBLE;
}

static int get(struct ctl_remote *remote, const struct verb_call *call)
{
    struct lookup_text *keys = calloc((size_t)call->operand_count, sizeof *keys);
    struct lookup_value *values = calloc((size_t)call->operand_count, sizeof *values);
    int status = EXIT_TROUBLE;
    if (keys && values)
        status = print_values(remote, call, keys, values);
    else
        complain("out of memory");
    free(values);
    free(keys);
    return status;
}

static int run(const struct verb_call *call)
{
    return remote_run(call, get);
}

static const struct verb_option options[] = {
    OPTION_COLUMN, OPTION_DEFAULT, OPTION_KEEP_MISSING, OPTION_VERSION, OPTION_AS_OF, OPTION_JSON,
    {0},
};

const struct verb verb_get = {
    .name = "get",
    .operands = "TABLE KEY...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Look keys up, and print one value a line",
    .details = "A miss prints an empty line and exits 1; any other failure exits 2.",
    .example = "lookupctl get eshop_sku 0001 0002",
    .options = options,
    .reach = REACH_DAEMON,
    .run = run,
};
