/* What only a segment table answers: its segments, audiences, and the report of its build. */
#include <inttypes.h>

#include "daemon/api/actions.h"
#include "daemon/api/keys.h"
#include "proto/image/segments/audience.h"
#include "proto/json_write.h"

#define MEMBERS_TYPE "text/plain; charset=utf-8"
#define AUDIENCE_FORM "{\"all\": [...], \"any\": [...], \"none\": [...]}"

static const struct segment_image *segment_table(struct call *call)
{
    const struct segment_image *image = segment_image_of(call->image);
    if (!image)
        error_format(&call->err, ERROR_BAD_REQUEST,
                     "table %s has no segments: this route is for \"kind\": \"segments\"",
                     QUOTED(call->path.table));
    return image;
}

/* An answer that ends in its first step has a length; a longer one streams. */
static enum call_step send_piece(struct call *call, const char *content_type, bool last)
{
    return last && !call->streaming ? call_respond(call, 200, content_type)
                                    : call_stream(call, content_type, last);
}

static enum call_step list_segments(struct call *call)
{
    const struct segment_image *image = segment_table(call);
    uint64_t *next = call->state;
    if (!image)
        return CALL_FAILED;
    if (*next == 0)
        buffer_append_byte(call->out, '{');
    for (; *next < image->header->segment_count; ++*next) {
        if (call->out->size >= STREAM_SLICE)
            return send_piece(call, JSON_TYPE, false);
        if (*next > 0)
            buffer_append_byte(call->out, ',');
        json_write_string(call->out, segment_image_name(image, *next));
        buffer_append_byte(call->out, ':');
        buffer_append_number(call->out, image->segments[*next].ids);
    }
    buffer_append_byte(call->out, '}');
    return send_piece(call, JSON_TYPE, true);
}

const struct action segments_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_VERSION,
    .place = PLACE_WORKER,
    .state_size = sizeof(uint64_t),
    .step = list_segments,
};

static enum call_step give_report(struct call *call)
{
    const struct segment_image *image = segment_table(call);
    if (!image)
        return CALL_FAILED;
    buffer_append_text(call->out, segment_image_report(image));
    return call_respond(call, 200, JSON_TYPE);
}

const struct action report_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_VERSION,
    .place = PLACE_WORKER,
    .step = give_report,
};

static bool read_segment(struct call *call, struct scanner *scanner, struct audience *audience,
                         enum audience_rule rule)
{
    struct scanned value;
    if (scan_value(scanner, &value) != SCAN_OK)
        return keys_refuse_json(call, scanner, scanner->problem);
    if (value.kind != SCAN_STRING && value.kind != SCAN_NUMBER)
        return error_set(&call->err, ERROR_BAD_REQUEST, "a segment is a string or a number, not %s",
                         QUOTED(value.text));
    struct text name = scanned_text(&value, &call->text);
    if (call->text.failed)
        return error_set(&call->err, ERROR_OVERLOADED, "out of memory");
    if (audience_add(audience, rule, name, &call->err))
        return true;
    if (call->err.code == ERROR_BAD_REQUEST && keys_respell(call, &value))
        return audience_add(audience, rule, buffer_text(&call->text), &call->err);
    return call->text.failed && error_no_memory(&call->err);
}

static bool read_rule(struct call *call, struct scanner *scanner, struct text name,
                      struct audience *audience, uint64_t *segments)
{
    static const char *const names[AUDIENCE_RULES] = {"all", "any", "none"};
    enum audience_rule rule = 0;
    while (rule < AUDIENCE_RULES && !text_is(name, names[rule]))
        rule++;
    if (rule == AUDIENCE_RULES)
        return error_set(&call->err, ERROR_BAD_REQUEST, "unknown rule %s: send " AUDIENCE_FORM,
                         QUOTED(name));
    struct scanned null;
    if (scan_peek(scanner) == 'n' && scan_value(scanner, &null) == SCAN_OK)
        return true;
    if (!scan_take(scanner, '['))
        return error_set(&call->err, ERROR_BAD_REQUEST, "\"%s\" must be an array of segments",
                         names[rule]);
    enum scan_result result = scan_element(scanner, true);
    for (; result == SCAN_OK; result = scan_element(scanner, false))
        if (!keys_check_count(call, ++*segments) || !read_segment(call, scanner, audience, rule))
            return false;
    return result == SCAN_END || keys_refuse_json(call, scanner, scanner->problem);
}

static bool read_rules(struct call *call, struct audience *audience)
{
    struct scanner scanner = scanner_over(keys_body(call));
    if (!scan_take(&scanner, '{'))
        return error_set(&call->err, ERROR_BAD_REQUEST, "the body must be " AUDIENCE_FORM);
    uint64_t segments = 0;
    struct scanned name;
    enum scan_result result = scan_member(&scanner, true, &name);
    for (; result == SCAN_OK; result = scan_member(&scanner, false, &name))
        if (!read_rule(call, &scanner, scanned_text(&name, &call->text), audience, &segments))
            return false;
    return result == SCAN_END ? keys_check_end(call, &scanner)
                              : keys_refuse_json(call, &scanner, scanner.problem);
}

static bool start_audience(struct call *call, struct audience **audience)
{
    const struct segment_image *image = segment_table(call);
    *audience = image ? audience_create(image, &call->err) : NULL;
    return *audience && read_rules(call, *audience);
}

static enum call_step answer_audience(struct call *call)
{
    struct audience **audience = call->state;
    bool members = option_given(&call->options, OPTION_MEMBERS);
    if ((!*audience && !start_audience(call, audience)) ||
        !audience_step(*audience, members ? call->out : NULL, &call->err))
        return CALL_FAILED;
    bool done = audience_is_done(*audience);
    if (members)
        return send_piece(call, MEMBERS_TYPE, done);
    if (!done)
        return CALL_AGAIN;
    buffer_printf(call->out, "{\"count\":%" PRIu64 "}", audience_count(*audience));
    return call_respond(call, 200, JSON_TYPE);
}

static void release_audience(struct call *call)
{
    audience_free(*(struct audience **)call->state);
}

const struct action audience_action = {
    .needs = NEEDS_VERSION,
    .options = TAKES_VERSION | TAKES(OPTION_MEMBERS),
    .place = PLACE_BACKGROUND,
    .state_size = sizeof(struct audience *),
    .step = answer_audience,
    .release = release_audience,
};
