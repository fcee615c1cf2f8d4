/* The `enrich` verb: reads its options, and adds each event to the batch. */
#include "client/ctl/enrich.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/event_stream.h"
#include "proto/json_write.h"

static bool finish_batch(void *context)
{
    struct enrichment *enrichment = context;
    bool going = enrich_ask(enrichment);
    for (size_t i = 0; i < enrichment->batch_size; i++) {
        const struct pending_event *event = &enrichment->batch[i];
        if (event->end.brace && !event->version)
            break;
        if (!enrich_write(enrichment, event))
            return false;
    }
    enrichment->batch_size = 0;
    buffer_clear(&enrichment->keys);
    buffer_clear(&enrichment->answers);
    return (!enrichment->next || enrich_pass_on(enrichment)) && going;
}

/* Ends the run at `line`, after writing all that came before it. */
static bool stop_at(void *context, const struct input_line *line, const char *problem)
{
    if (finish_batch(context))
        complain("%s, line %" PRIu64 ": %s", line->file, line->number, problem);
    return false;
}

static struct text span_of(const struct event_field *field)
{
    return field && field->found ? scanned_span(&field->value) : (struct text){0};
}

static bool add_to_batch(struct enrichment *enrichment)
{
    return ++enrichment->batch_size < BATCH_LINES || finish_batch(enrichment);
}

static bool found_key(const struct enrichment *enrichment)
{
    for (size_t i = 0; i < enrichment->key_count; i++)
        if (!enrichment->fields[i].found)
            return false;
    return true;
}

static bool has_key(void *context, struct text object)
{
    struct enrichment *enrichment = context;
    return event_scan(object, enrichment->fields, enrichment->key_count, NULL) &&
           found_key(enrichment);
}

static bool on_event(void *context, const struct input_line *line, bool *is_event)
{
    struct enrichment *enrichment = context;
    struct pending_event *event = &enrichment->batch[enrichment->batch_size];
    *event = (struct pending_event){.line = *line};
    *is_event = event_scan(line->text, enrichment->fields, enrichment->field_count, &event->end);
    if (!*is_event)
        return true;
    if (enrichment->at && !event_time_parse(&enrichment->at->value, &event->moment))
        return stop_at(enrichment, line,
                       "the field named by --at holds no time: it takes RFC 3339, "
                       "2021-10-14 10:00:00, or epoch seconds or milliseconds");
    if (!enrichment->has_keys) {
        enrichment->has_events = true;
        enrichment->has_keys = found_key(enrichment);
    }
    event->old_value = span_of(enrichment->as);
    event->old_stamp = span_of(enrichment->stamp);
    enrich_key(enrichment, event);
    return add_to_batch(enrichment);
}

static bool add_unchanged(struct enrichment *enrichment, const struct input_line *line)
{
    enrichment->batch[enrichment->batch_size] = (struct pending_event){.line = *line};
    return add_to_batch(enrichment);
}

bool enrich_pass_on(struct enrichment *enrichment)
{
    struct text rest = buffer_text(&enrichment->written);
    if (enrichment->written.failed)
        return !complain("out of memory");
    enrichment->written.size = 0;
    for (const char *at = rest.data; at < rest.data + rest.size;) {
        struct input_line line;
        bool is_event;
        memcpy(&line, at, sizeof line);
        line.text.data = at + sizeof line;
        at = line.text.data + line.text.size;
        if (!on_event(enrichment->next, &line, &is_event) ||
            (!is_event && !add_unchanged(enrichment->next, &line)))
            return false;
    }
    return finish_batch(enrichment->next);
}

static bool on_other(void *context, const struct input_line *piece, bool starts, bool ends)
{
    struct enrichment *enrichment = context;
    if (starts && !line_is_blank(piece))
        tally_add(&enrichment->not_json, piece->file, piece->number);
    if (ends)
        return add_unchanged(enrichment, piece);
    if (!finish_batch(enrichment))
        return false;
    buffer_append_text(&output, piece->text);
    return true;
}

static struct event_field *add_target(struct enrichment *enrichment, const char *name,
                                      struct buffer *member)
{
    buffer_append_byte(member, ',');
    json_write_string(member, text_of(name));
    buffer_append_byte(member, ':');
    output.failed |= member->failed;
    enrichment->fields[enrichment->field_count] = (struct event_field){.name = text_of(name)};
    return &enrichment->fields[enrichment->field_count++];
}

static int choose_fields(struct enrichment *enrichment, const struct verb_call *call)
{
    const char *keys, *stamp = call_option(call, "stamp"), *at = call_option(call, "at");
    const char *as = call_option(call, "as") ? call_option(call, "as") : call->operands[0];
    for (size_t i = 0; (keys = call_option_at(call, "key", i)); i++) {
        for (struct text rest = text_of(keys), name; text_split(&rest, ',', &name);) {
            if (!text_trim(name).size || enrichment->key_count == MAX_KEY_FIELDS)
                return call_misused(call, "--key takes 1 to %d field names", MAX_KEY_FIELDS);
            enrichment->fields[enrichment->key_count++] = field_named(text_trim(name));
        }
    }
    enrichment->field_count = enrichment->key_count;
    if (stamp && !strcmp(stamp, as))
        return call_misused(call, "--stamp and --as name the same field");
    enrichment->as = add_target(enrichment, as, &enrichment->as_member);
    if (stamp)
        enrichment->stamp = add_target(enrichment, stamp, &enrichment->stamp_member);
    if (at) {
        enrichment->at = &enrichment->fields[enrichment->field_count++];
        *enrichment->at = field_named(text_of(at));
    }
    return EXIT_DONE;
}

/* In a table with a key and a range, a field after the key's is the point. */
static int learn_point(struct enrichment *enrichment, const struct verb_call *call, json_t *key)
{
    const char *type = member_string(json_object_get(enrichment->status, "range"), "type", "");
    if (!*type || !json_array_size(key))
        return EXIT_DONE;
    if (enrichment->key_count == json_array_size(key) + 1)
        return json_array_append_new(key, json_string("at")) == 0 ? EXIT_DONE : EXIT_FAILED;
    if (strcmp(type, "time") != 0)
        return call_misused(call, "%s has a range, so --key needs %zu fields, the point last",
                            call->operands[0], json_array_size(key) + 1);
    return EXIT_DONE;
}

static int learn_key_columns(struct enrichment *enrichment, const struct verb_call *call)
{
    remote_aim(enrichment->remote, call->operands[0], "");
    if (!(enrichment->status = remote_json(enrichment->remote, "GET", NULL)))
        return EXIT_FAILED;
    json_t *key = json_object_get(enrichment->status, "key");
    int status = learn_point(enrichment, call, key);
    enrichment->key_columns = key;
    size_t columns = json_array_size(key);
    if (!status && enrichment->key_count > 1 && enrichment->key_count != columns)
        return call_misused(call, "--key names %zu fields, but the key of %s has %zu",
                            enrichment->key_count, call->operands[0], columns ? columns : 1);
    return status;
}

static int prepare(struct enrichment *enrichment, bool is_first)
{
    const struct verb_call *call = &enrichment->call;
    enrichment->fallback.text = call_option(call, "default");
    enrichment->fallback.key = call_option(call, "keep-missing") != NULL;
    enrichment->explode = call_option(call, "explode") != NULL;
    if (!is_first && call_option(call, "rows-at"))
        return call_misused(call, "--rows-at is about the input, so it goes before --then");
    int status = choose_fields(enrichment, call);
    if (!status)
        status = remote_pin(enrichment->remote, call, &enrichment->query);
    return status ?: learn_key_columns(enrichment, call);
}

/* Makes the lookup of that number, and those that follow it. */
static int create(struct enrichment **made, struct ctl_remote *remote, const struct verb_call *call,
                  size_t number)
{
    struct enrichment *enrichment = *made = calloc(1, sizeof *enrichment);
    if (!enrichment)
        return complain("out of memory");
    bool is_last = !call_option_at(call, "then", number);
    enrichment->remote = remote;
    enrichment->out = is_last ? &output : &enrichment->written;
    int status = call_part(call, number, &enrichment->call) ?: prepare(enrichment, number == 0);
    return status || is_last ? status : create(&enrichment->next, remote, call, number + 1);
}

static void report_tallies(const struct enrichment *enrichment)
{
    tally_report(&enrichment->not_json, "line", "passed through unchanged: not a JSON object");
    tally_report(&enrichment->without_key, "key", "absent or null");
    tally_report(&enrichment->bad_key, "key", "taken as null: neither text nor a number");
    tally_report(&enrichment->empty_basket, "event", "left out: an empty array to explode");
}

static int check_keys_were_found(const struct enrichment *enrichment)
{
    if (enrichment->has_events && !enrichment->has_keys)
        return complain("no event had the key %s%s; correct --key",
                        QUOTED(enrichment->fields[0].name),
                        enrichment->key_count > 1 ? " with its other parts" : "");
    if (!enrichment->has_events && enrichment->not_json.count)
        return complain("no event had the key, since the input holds no JSON object");
    return EXIT_DONE;
}

static int enrich_files(struct enrichment *first, const struct verb_call *call)
{
    struct event_handler handler = {on_event, on_other, has_key, stop_at, finish_batch, first};
    int status = events_read(call->operands + 1, call->operand_count - 1,
                             call_option(call, "rows-at"), &handler)
                     ? EXIT_DONE
                     : EXIT_FAILED;
    for (const struct enrichment *each = first; each; each = each->next) {
        report_tallies(each);
        status = status ?: check_keys_were_found(each);
    }
    return status;
}

static void enrichment_free(struct enrichment *enrichment)
{
    if (!enrichment)
        return;
    enrichment_free(enrichment->next);
    timeline_free(&enrichment->timeline);
    json_decref(enrichment->status);
    buffer_free(&enrichment->as_member);
    buffer_free(&enrichment->stamp_member);
    buffer_free(&enrichment->keys);
    buffer_free(&enrichment->answers);
    buffer_free(&enrichment->written);
    free(enrichment->call.given);
    free(enrichment);
}

static int enrich(struct ctl_remote *remote, const struct verb_call *call)
{
    struct enrichment *first;
    int status = create(&first, remote, call, 0) ?: enrich_files(first, call);
    enrichment_free(first);
    return status;
}

static const struct verb_option options[] = {
    {"key", "FIELD[,FIELD]", "the key, or its parts in order; then a range's point",
     .required = true, .repeats = true},
    {"as", "FIELD", .help = "where the value goes (the table's name)"},
    OPTION_COLUMN,
    OPTION_DEFAULT,
    OPTION_KEEP_MISSING,
    {"explode", .help = "write one event for each element of a multi-value key"},
    {"rows-at", "PATH", .help = "the array of events inside each JSON document"},
    OPTION_VERSION,
    {"at", "FIELD", .help = "use the version that was served at the time in this field"},
    {"stamp", "FIELD", .help = "write the version used into this field"},
    {"then", "TABLE", "another lookup, with the options that follow", .repeats = true},
    {0},
};

const struct verb verb_enrich = {
    .name = "enrich",
    .operands = "TABLE [FILE...]",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Copy looked-up values into JSON events",
    .details = "The whole run uses one version, unless --at picks one for each event.",
    .example = "lookupctl enrich advertisers --key advertiser_id --as advertiser clicks.jsonl",
    .options = options,
    .opener = "then",
    .reach = REACH_DAEMON,
    .run_on_daemon = enrich,
};
