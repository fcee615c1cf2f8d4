/* The input as a line of an access log, as a URL, and as an event. */
#include "client/ctl/access_log.h"
#include "client/ctl/event.h"
#include "client/ctl/url_host.h"
#include "tests/fuzz/fuzz.h"

static void as_event(struct text line, struct buffer *scratch)
{
    struct event_field fields[] = {field_named(TEXT("a")), field_named(TEXT("a.b"))};
    struct event_end end;
    if (event_scan(line, fields, COUNT_OF(fields), &end))
        REQUIRE(*end.brace == '}');
    if (event_scan_dirty(line, &fields[0], scratch) && fields[0].value.kind == SCAN_ARRAY) {
        struct elements elements = elements_of(fields[0].value.text);
        for (struct scanned element; elements_next(&elements, &element);)
            REQUIRE(fuzz_is_utf8(element.text));
    }
}

void fuzz(struct text input)
{
    struct buffer line = {0};
    struct buffer url = {0};
    struct buffer host = {0};
    struct buffer scratch = {0};
    struct logged_request request;
    if (access_log_parse(input, &request, &line) && query_find(request.query, TEXT("u"), &url))
        url_host(buffer_text(&url), &host, &scratch);
    if (url_host(input, &host, &scratch))
        REQUIRE(host.size > 0);
    as_event(input, &scratch);
    buffer_free(&line);
    buffer_free(&url);
    buffer_free(&host);
    buffer_free(&scratch);
}
