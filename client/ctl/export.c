#include <inttypes.h>

#include "client/ctl/remote.h"
#include "proto/formula.h"
#include "proto/vector.h"

/*
 * Turns `csv_exact` into `csv` as it arrives. The daemon's own `csv` would not show which cells it
 * has changed, since a cell may start with an apostrophe of its own.
 */
struct escaper {
    struct buffer pending; /* starts with a cell */
    size_t searched;       /* how much of it is known to belong to that cell */
    bool in_quotes;
    uint64_t changed;
};

/* Bit N is set if byte N may end a cell or is a quote. */
static unsigned find_marks(const char *at)
{
    byte_vector bytes = vector_load(at);
    return vector_mask((bytes == '"') | (bytes == ',') | (bytes == '\r') | (bytes == '\n'));
}

static bool print_escaped(void *context, struct lookup_text bytes)
{
    struct escaper *escaper = context;
    struct buffer *pending = &escaper->pending;
    buffer_append(pending, bytes.data, bytes.size);
    char *end = buffer_reserve(pending, VECTOR_SIZE);
    output.failed |= !end || pending->failed;
    if (output.failed)
        return output_flush();
    memset(end, 0, VECTOR_SIZE);
    const char *printed = pending->data, *cell = printed;
    for (const char *block = cell + escaper->searched; block < end; block += VECTOR_SIZE) {
        for (unsigned marks = find_marks(block); marks; marks &= marks - 1) {
            const char *at = block + __builtin_ctz(marks);
            escaper->in_quotes ^= *at == '"';
            if (escaper->in_quotes || *at == '"')
                continue;
            size_t quote = at - cell >= 2 && *cell == '"';
            if (would_run_as_formula(text_between(cell + quote, at - quote))) {
                buffer_append_text(&output, text_between(printed, cell + quote));
                buffer_append_byte(&output, FORMULA_ESCAPE);
                printed = cell + quote;
                escaper->changed++;
            }
            cell = at + 1;
        }
    }
    buffer_append_text(&output, text_between(printed, cell));
    if (cell > pending->data)
        buffer_consume(pending, (size_t)(cell - pending->data));
    escaper->searched = pending->size;
    return output_flush();
}

static int print_for_spreadsheets(struct ctl_remote *remote)
{
    struct escaper escaper = {0};
    int status = remote_stream(
        remote, (struct lookup_request){.sink = print_escaped, .context = &escaper}, NULL);
    buffer_free(&escaper.pending);
    if (escaper.changed)
        complain("changed %" PRIu64 " cell%s that a spreadsheet would run as a formula, by a ' in "
                 "front; --format csv_exact changes none",
                 escaper.changed, escaper.changed == 1 ? "" : "s");
    return status;
}

static int export_rows(struct ctl_remote *remote, const struct verb_call *call)
{
    const char *table = call->operands[0];
    const char *column = call_option(call, "column"), *columns = call_option(call, "columns");
    if (!column && !columns) {
        remote_aim(remote, table, "");
        json_t *status = remote_json(remote, "GET", NULL);
        if (!status)
            return EXIT_FAILED;
        if (!strcmp(member_string(status, "kind", ""), "segments"))
            columns = "key,entries,total_segments,unique_segments";
        json_decref(status);
    }
    const char *format = call_option(call, "format");
    bool for_spreadsheets = format && !strcmp(format, "csv");
    remote_aim(remote, table, "/rows");
    remote_add(remote, "format", for_spreadsheets ? "csv_exact" : format);
    remote_add(remote, "column", column);
    remote_add(remote, "columns", columns);
    remote_add(remote, "version", call_option(call, "version"));
    remote_add(remote, "as_of", call_option(call, "as-of"));
    return for_spreadsheets ? print_for_spreadsheets(remote) : remote_print(remote, "GET", NULL);
}

static const struct verb_option options[] = {
    {"format", "FORMAT", .help = "jsonl (the default), map, tsv, csv or csv_exact"},
    {"column", "COLUMN", .help = "only the key and this column"},
    {"columns", "A,B", .help = "only the key and these columns"},
    OPTION_VERSION,
    OPTION_AS_OF,
    {0},
};

const struct verb verb_export = {
    .name = "export",
    .operands = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print a whole table",
    .details =
        "csv is for spreadsheets: a cell that would run as a formula gets a ' in front, and\n"
        "standard error says how many did. csv_exact changes no cell.\n"
        "tsv has no header, so a table of several columns needs --column or --columns.\n"
        "A segment table gives id, key, entries, total_segments and unique_segments.",
    .example = "lookupctl export advertisers --format csv > advertisers.csv",
    .options = options,
    .reach = REACH_DAEMON,
    .run_on_daemon = export_rows,
};
