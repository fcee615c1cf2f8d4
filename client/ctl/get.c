#include <stdio.h>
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

/* lookup_batch takes no points. The value lasts until the next call. */
static bool ask_at(struct ctl_remote *remote, const struct lookup_query *query, const char *point,
                   struct lookup_text key, struct lookup_value *value, struct buffer *json)
{
    struct lookup_keys keys = {1, &key, .at = &(struct lookup_text){point, strlen(point)}};
    struct lookup_cells cells;
    if (lookup_vector(remote->client, query, &keys, NULL, 0, &cells))
        return false;
    struct text text = text_between(cells.data + cells.offsets[0], cells.data + cells.offsets[1]);
    bool is_string = cells.types[0] == LOOKUP_STRING;
    buffer_clear(json);
    if (is_string)
        json_write_string(json, text);
    else
        buffer_append_text(json, text.size ? text : TEXT("null"));
    output.failed |= json->failed;
    *value = (struct lookup_value){.found = cells.types[0] != LOOKUP_MISSING,
                                   .json = {buffer_text(json).data, json->size},
                                   .text = {is_string ? text.data : NULL, text.size}};
    return true;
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
    const char *point = call_option(call, "at");
    if (!point && lookup_batch(remote->client, &query, keys, count, values)) {
        remote_failed(remote);
        return EXIT_TROUBLE;
    }

    int status = EXIT_DONE;
    bool misses_matter = !call_option(call, "default") && !call_option(call, "keep-missing");
    struct buffer json = {0};
    for (size_t i = 0; i < count; i++) {
        if (point && !ask_at(remote, &query, point, keys[i], &values[i], &json)) {
            remote_failed(remote);
            status = EXIT_TROUBLE;
            break;
        }
        /* All answers come from one version. */
        (void)snprintf(query.version, sizeof query.version, "%s", lookup_version(remote->client));
        query.as_of = NULL;
        print_value(call, keys[i].data, &values[i]);
        if (!values[i].found && misses_matter) {
            complain("%s has no key %s", query.table, QUOTED(text_of(keys[i].data)));
            status = EXIT_MISSED;
        }
    }
    buffer_free(&json);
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

static const struct verb_option options[] = {
    OPTION_COLUMN,
    OPTION_DEFAULT,
    OPTION_KEEP_MISSING,
    OPTION_VERSION,
    OPTION_AS_OF,
    OPTION_JSON,
    {"at", "POINT", .help = "in a table with a key and a range: the time, number or address"},
    {0},
};

const struct verb verb_get = {
    .name = "get",
    .operands = "TABLE KEY...",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Look keys up, and print one value per line",
    .details = "A miss prints an empty line and exits 1; any other failure exits 2.",
    .example = "lookupctl get eshop_sku 0001 0002",
    .options = options,
    .reach = REACH_DAEMON,
    .run_on_daemon = get,
};
