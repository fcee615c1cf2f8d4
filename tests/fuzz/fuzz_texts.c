/* The small parsers, each given the whole input. Where there is a way back, it must lead back. */
#include <stdlib.h>

#include "daemon/settings/units.h"
#include "daemon/source/url.h"
#include "proto/json_write.h"
#include "proto/percent.h"
#include "proto/query/options.h"
#include "proto/timestamp.h"
#include "proto/tsv.h"
#include "tests/fuzz/fuzz.h"

static void timestamps(struct text input, struct buffer *there, struct buffer *back)
{
    const int64_t year_10000 = 253402300800000;
    char written[TIMESTAMP_SIZE];
    int64_t moment;
    int64_t again;
    (void)there, (void)back;
    if (timestamp_parse(input, &moment) && moment >= 0 && moment < year_10000)
        REQUIRE(timestamp_parse(text_of(timestamp_format(written, moment)), &again) &&
                again == moment);
}

static void percent_encoding(struct text input, struct buffer *there, struct buffer *back)
{
    percent_append_encoded(there, input, false);
    REQUIRE(percent_append_decoded(back, buffer_text(there), true));
    REQUIRE(text_equal(buffer_text(back), input));
    percent_append_decoded(back, input, false);
}

static void tsv_escapes(struct text input, struct buffer *there, struct buffer *back)
{
    tsv_append_escaped(there, input);
    tsv_append_unescaped(back, buffer_text(there));
    REQUIRE(text_equal(buffer_text(back), input));
    tsv_append_unescaped(back, input);
}

static void quoting(struct text input, struct buffer *there, struct buffer *back)
{
    json_write_string(there, input);
    REQUIRE(fuzz_is_json(buffer_text(there)));
    REQUIRE(fuzz_is_utf8(text_of(QUOTED(input))));
    name_append_folded(back, input);
    REQUIRE(name_matches_loosely(input, input));
}

static void query_strings(struct text input, struct buffer *there, struct buffer *back)
{
    struct query_options options;
    struct error err;
    (void)back;
    const char *store = buffer_reserve(there, input.size + 1);
    options_parse(&options, input, ~0U, there, &err);
    REQUIRE(there->data == store);
}

static void settings(struct text input, struct buffer *there, struct buffer *back)
{
    char *string = fuzz_string(input);
    int64_t milliseconds;
    uint64_t bytes;
    (void)there, (void)back;
    REQUIRE(!duration_parse(string, &milliseconds) || milliseconds >= 0);
    size_parse(string, &bytes);
    free(url_without_secrets(string));
    free(string);
}

void fuzz(struct text input)
{
    static void (*const checks[])(struct text, struct buffer *, struct buffer *) = {
        timestamps, percent_encoding, tsv_escapes, quoting, query_strings, settings,
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        struct buffer there = {0};
        struct buffer back = {0};
        checks[i](input, &there, &back);
        buffer_free(&there);
        buffer_free(&back);
    }
}
