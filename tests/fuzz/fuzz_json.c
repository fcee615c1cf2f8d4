/* The scanner takes all that jansson takes, and what it writes out is the same strict JSON. */
#include <jansson.h>

#include "proto/json_scan.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct text input)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    struct scanner scanner = scanner_over(input);
    struct scanned value;
    struct buffer out = {0};
    scanner.max_nesting = 2000;
    bool scanned = scan_value(&scanner, &value) == SCAN_OK && scan_peek(&scanner) < 0;
    /* jansson overlooks a NUL that follows a number or a word. */
    bool comparable = scanner.problem != scan_too_deep && !memchr(input.data, '\0', input.size);
    json_t *expected = comparable ? json_loadb(input.data, input.size, flags, NULL) : NULL;
    REQUIRE(scanned || !expected);
    if (scanned) {
        scanned_append_json(&out, &value);
        REQUIRE(fuzz_is_json(buffer_text(&out)));
        REQUIRE(scanner.saw_loose || text_equal(buffer_text(&out), input));
        json_t *written = json_loadb(out.data, out.size, flags, NULL);
        REQUIRE(!expected || json_equal(expected, written));
        if (json_is_string(written) && value.kind == SCAN_STRING)
            REQUIRE(
                text_equal(scanned_text(&value, &out),
                           (struct text){json_string_value(written), json_string_length(written)}));
        json_decref(written);
    }
    json_decref(expected);
    buffer_free(&out);
}
