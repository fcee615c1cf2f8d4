/*
 * What only a segment table answers: its segments with their sizes, the report of its build, and
 * audiences. The input of an audience is AUDIENCE_FORM.
 */
#include <inttypes.h>

#include "daemon/query/query.h"
#include "proto/image/segments/audience.h"
#include "proto/json_write.h"
#include "proto/number.h"
#include "proto/query/keys.h"

#define AUDIENCE_FORM "{\"all\": [...], \"any\": [...], \"none\": [...]}"

static bool require_segments(struct query *query)
{
    return segment_image_of(query->image) ||
           error_set(query->err, ERROR_BAD_REQUEST,
                     "table %s has no segments: this route is for \"kind\": \"segments\"",
                     QUOTED(query->name));
}

static bool begin_segments(struct query *query)
{
    query->streams = true;
    buffer_append_byte(query->out, '{');
    return require_segments(query);
}

static enum query_step step_segments(struct query *query, struct step_budget budget)
{
    const struct segment_image *image = segment_image_of(query->image);
    uint64_t *next = query->state;
    for (size_t work = 0; *next < image->header->segment_count; ++*next, work++) {
        if (!budget_allows(budget, work, query->out))
            return QUERY_AGAIN;
        if (*next > 0)
            buffer_append_byte(query->out, ',');
        json_write_string(query->out, segment_image_name(image, *next));
        buffer_append_byte(query->out, ':');
        buffer_append_number(query->out, segment_image_size(image, *next));
    }
    buffer_append_byte(query->out, '}');
    return QUERY_DONE;
}

const struct query_operation segments_operation = {
    .options = TAKES_VERSION,
    .cost = COST_MAY_BLOCK,
    .state_size = sizeof(uint64_t),
    .begin = begin_segments,
    .step = step_segments,
};

static enum query_step step_report(struct query *query, struct step_budget budget)
{
    (void)budget;
    buffer_append_text(query->out, segment_image_report(segment_image_of(query->image)));
    return QUERY_DONE;
}

const struct query_operation report_operation = {
    .options = TAKES_VERSION,
    .cost = COST_MAY_BLOCK,
    .begin = require_segments,
    .step = step_report,
};

static bool read_segment(struct query *query, struct scanner *scanner, struct audience *audience,
                         enum audience_rule rule)
{
    struct scanned value;
    if (scan_value(scanner, &value) != SCAN_OK)
        return keys_refuse_json(query, scanner);
    if (value.kind != SCAN_STRING && value.kind != SCAN_NUMBER)
        return error_set(query->err, ERROR_BAD_REQUEST, "a segment is a string or a number, not %s",
                         QUOTED(value.text));
    struct text name = scanned_text(&value, &query->text);
    /* A bare number such as 7.0 stands for its value, unless a segment is spelled so. */
    if (value.kind == SCAN_NUMBER && !number_is_plain(value.text) &&
        !segment_image_rank(segment_image_of(query->image), value.text, &(uint32_t){0}))
        name = keys_normalize_number(query, &value) ? buffer_text(&query->text) : value.text;
    if (query->text.failed)
        return error_no_memory(query->err);
    audience_add(audience, rule, name);
    return true;
}

static bool read_rule(struct query *query, struct scanner *scanner, struct text name,
                      struct audience *audience, uint64_t *segments)
{
    static const char *const names[AUDIENCE_RULES] = {"all", "any", "none"};
    enum audience_rule rule = 0;
    while (rule < AUDIENCE_RULES && !text_is(name, names[rule]))
        rule++;
    if (rule == AUDIENCE_RULES)
        return error_set(query->err, ERROR_BAD_REQUEST, "unknown rule %s: send " AUDIENCE_FORM,
                         QUOTED(name));
    struct scanned null;
    if (scan_peek(scanner) == 'n' && scan_value(scanner, &null) == SCAN_OK)
        return true;
    if (!scan_take(scanner, '['))
        return error_set(query->err, ERROR_BAD_REQUEST, "\"%s\" must be an array of segments",
                         names[rule]);
    enum scan_result result = scan_element(scanner, true);
    for (; result == SCAN_OK; result = scan_element(scanner, false))
        if (!keys_check_count(query, ++*segments) || !read_segment(query, scanner, audience, rule))
            return false;
    return result == SCAN_END || keys_refuse_json(query, scanner);
}

static bool read_rules(struct query *query, struct audience *audience)
{
    struct scanner scanner = scanner_over(query_input(query));
    if (!scan_take(&scanner, '{'))
        return error_set(query->err, ERROR_BAD_REQUEST, "the body must be " AUDIENCE_FORM);
    uint64_t segments = 0;
    struct scanned name;
    enum scan_result result = scan_member(&scanner, true, &name);
    for (; result == SCAN_OK; result = scan_member(&scanner, false, &name))
        if (!read_rule(query, &scanner, scanned_text(&name, &query->text), audience, &segments))
            return false;
    return result == SCAN_END ? keys_check_end(query, &scanner) : keys_refuse_json(query, &scanner);
}

static bool begin_audience(struct query *query)
{
    struct audience **audience = query->state;
    if (!require_segments(query))
        return false;
    query->streams = option_given(&query->options, OPTION_MEMBERS);
    if (query->streams)
        query->media_type = "text/plain; charset=utf-8";
    *audience = audience_create(segment_image_of(query->image), query->err);
    return *audience && read_rules(query, *audience) && audience_start(*audience, query->err);
}

static enum query_step step_audience(struct query *query, struct step_budget budget)
{
    (void)budget; /* audience_step bounds its own work */
    struct audience *audience = *(struct audience **)query->state;
    if (!audience_step(audience, query->streams ? query->out : NULL, query->err))
        return QUERY_FAILED;
    if (!audience_is_done(audience))
        return QUERY_AGAIN;
    if (!query->streams)
        buffer_printf(query->out, "{\"count\":%" PRIu64 "}", audience_count(audience));
    return QUERY_DONE;
}

static void release_audience(struct query *query)
{
    audience_free(*(struct audience **)query->state);
}

const struct query_operation audience_operation = {
    .options = TAKES_VERSION | TAKES(OPTION_MEMBERS),
    .cost = COST_HEAVY,
    .state_size = sizeof(struct audience *),
    .begin = begin_audience,
    .step = step_audience,
    .release = release_audience,
};
