#include "client/ctl/columns.h"
#include "client/ctl/remote.h"
#include "client/lib/target.h"
#include "proto/json_scan.h"

/* The members of an element come in the order of the columns. jansson would respell numbers. */
static bool add_element(struct text_columns *columns, struct scanner *scanner)
{
    struct buffer scratch = {0};
    struct scanned name, value;
    bool found = true;
    enum scan_result result =
        scan_take(scanner, '{') ? scan_member(scanner, true, &name) : SCAN_INVALID;
    for (; result == SCAN_OK && scan_value(scanner, &value) == SCAN_OK;
         result = scan_member(scanner, false, &name)) {
        struct text text = found ? scanned_text(&value, &scratch) : TEXT("(not found)");
        if (text_is(name.text, "found"))
            found = text_is(value.text, "true");
        else
            columns_add(columns, "%.*s", (int)text.size, text.data);
    }
    columns_end_row(columns);
    output.failed |= scratch.failed;
    buffer_free(&scratch);
    return result == SCAN_END;
}

static bool print_history(struct text answer)
{
    struct scanner scanner = scanner_over(answer);
    struct scanned name;
    scanner.max_nesting = SCAN_DEEPEST;
    if (!scan_take(&scanner, '{') || scan_member(&scanner, true, &name) != SCAN_OK ||
        !scan_take(&scanner, '['))
        return false;
    struct text_columns columns = {0};
    columns_head(&columns, "VERSION SERVED_FROM VALUE");
    enum scan_result result = scan_element(&scanner, true);
    while (result == SCAN_OK && add_element(&columns, &scanner))
        result = scan_element(&scanner, false);
    columns_print(&columns);
    return result == SCAN_END;
}

static int show(struct ctl_remote *remote, const struct verb_call *call)
{
    struct lookup_query query = {.table = call->operands[0], .column = call_option(call, "column")};
    target_set(&remote->target, "/v1/history/", &query, "");
    remote_add(remote, "key", call->operands[1]);
    remote_add(remote, "columns", call_option(call, "columns"));
    remote_add(remote, "limit", call_option(call, "limit"));
    struct text answer;
    if (!remote_text(remote, "GET", NULL, &answer))
        return EXIT_FAILED;
    if (!call_option(call, "json"))
        return print_history(answer) ? EXIT_DONE : remote_refuse_answer(remote);
    buffer_append_text(&output, answer);
    buffer_append_byte(&output, '\n');
    return EXIT_DONE;
}

static const struct verb_option options[] = {
    OPTION_COLUMN,
    {"columns", "A,B", .help = "an object of these columns"},
    {"limit", "N", .help = "only the newest N changes"},
    OPTION_JSON,
    {0},
};

const struct verb verb_history = {
    .name = "history",
    .operands = "TABLE KEY",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Show each time that a key's value changed, newest first",
    .example = "lookupctl history advertisers 2057",
    .options = options,
    .reach = REACH_DAEMON,
    .run_on_daemon = show,
};
