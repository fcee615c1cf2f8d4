/*
 * Reads words as addresses, domains, numbers and times, and builds a table of them in two layers.
 * A key's one spelling must be read as itself, and the intervals must answer as a scan of all rows.
 */
#include <arpa/inet.h>

#include "proto/image/match/intervals.h"
#include "proto/image/rows/stack.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/table_fixture.h"

enum { MOST_WORDS = 40, LONGEST_WORD = 60 };

static void require_addresses_like_libc(const char *word)
{
    uint32_t ours;
    uint32_t theirs;
    bool is_read = ipv4_read(text_of(word), &ours);
    REQUIRE(is_read == (inet_pton(AF_INET, word, &theirs) == 1));
    REQUIRE(!is_read || ours == ntohl(theirs));

    /* The C library knows no spaces, brackets or zones. */
    if (is_read || text_trim(text_of(word)).size < strlen(word) || strpbrk(word, "[%"))
        return;
    ip_address address;
    uint64_t halves[2];
    is_read = ip_read(text_of(word), &address);
    REQUIRE(is_read == (inet_pton(AF_INET6, word, halves) == 1));
    REQUIRE(!is_read || address == ((ip_address)be64toh(halves[0]) << 64 | be64toh(halves[1])));
}

static bool is_key(const struct key_style *style, struct text key)
{
    struct buffer once = {0};
    struct buffer twice = {0};
    bool valid = key_append_asked(&once, style, key);
    REQUIRE(!valid || (key_append_asked(&twice, style, buffer_text(&once)) &&
                       text_equal(buffer_text(&once), buffer_text(&twice))));
    buffer_free(&once);
    buffer_free(&twice);
    return valid;
}

static bool holds(const struct span *span, struct point point, bool of_addresses)
{
    bool is_of_its_kind = !of_addresses || !point_is_ipv4(point) || point_is_ipv4(span->first) ||
                          point_is_ipv4(span->last) || !point_is_readable(span->first);
    return is_of_its_kind && !point_less(point, span->first) && !point_less(span->last, point);
}

static row_id scan_for(const struct image *image, struct point point, struct buffer *scratch)
{
    row_id best = NO_ROW;
    struct span best_span = {0};
    struct row_cursor cursor = {0};
    for (row_id row; (row = rows_next(image, &cursor, scratch));) {
        struct span span;
        REQUIRE(intervals_split_key(&row_top_layer(image)->style,
                                    rows_unpack_key(image, row, scratch), &(struct text){0},
                                    &span));
        if (holds(&span, point, intervals_are_of_addresses(&image->matching)) &&
            (!best || span_wins(&span, &best_span))) {
            best = row;
            best_span = span;
        }
    }
    return best;
}

static void require_right_answer(const struct image *image, struct text word,
                                 struct buffer *scratch)
{
    const struct match_rules *rules = &image->matching;
    row_id row;
    image_match(image, &word, NULL, 1, &row, scratch);
    ip_address address;
    struct point point = rules->range_parts ? point_read(rules->type, word)
                         : rules->reach == REACH_IP && ip_read(word, &address)
                             ? point_of_address(address)
                             : POINT_LEAST;
    REQUIRE(!point_is_readable(point) || row == scan_for(image, point, scratch));
}

static struct row_rules rules_of(unsigned choice)
{
    static const char *const columns[] = {"a", "b"};
    struct row_rules rules = {.key = {columns, 1}, .on_duplicate = DUPLICATE_LAST};
    if (choice % 6 >= 3) {
        rules.key_type = KEY_IP + choice % 3;
        return rules;
    }
    bool has_to = choice / 6 % 3;
    rules.key.count += has_to;
    rules.range = (struct range_rule){columns[0], has_to ? columns[1] : NULL,
                                      (enum point_type)(choice % 3), choice / 6 % 3 == 2};
    return rules;
}

void fuzz(struct text input)
{
    struct fixture fixture = {.rules = rules_of(fuzz_take_byte(&input))};
    const struct key_style style = {.parts = (uint32_t)fixture.rules.key.count,
                                    .matching = row_rules_matching(&fixture.rules)};
    if (!fuzz_is_utf8(input))
        return;
    char words[MOST_WORDS + 1][LONGEST_WORD + 1] = {0};
    size_t count = 0;
    for (struct text word; count < MOST_WORDS && text_split(&input, ',', &word); count++) {
        memcpy(words[count], word.data, word.size <= LONGEST_WORD ? word.size : 0);
        require_addresses_like_libc(words[count]);
        /* These mean something to the fixture. */
        words[count][strcspn(words[count], style.matching.range_parts ? ";#@~_/" : ";#@~_")] = '\0';
    }

    struct buffer key = {0};
    for (int layer = 0; layer < 2; layer++) {
        REQUIRE(!layer || fixture_reseed(&fixture));
        for (size_t i = 0; i < count; i++) {
            buffer_clear(&key);
            buffer_printf(&key, style.parts > 1 ? "%s/%s" : "%s", words[i], words[i + 1]);
            if (!is_key(&style, buffer_text(&key)) || i % 4 == (layer ? 0U : 1U))
                continue;
            REQUIRE(layer && i % 4 != 1
                        ? i % 4 == 2 || fixture_addf(&fixture, "- %s", buffer_string(&key))
                        : fixture_addf(&fixture, "a=%s;b=%s;v=x", words[i],
                                       style.parts > 1 ? words[i + 1] : ""));
        }
        REQUIRE(fixture_finish(&fixture));
        const struct layer *top = fixture.stack.layers[fixture.stack.count - 1];
        REQUIRE(row_image_check(top->bytes.text, &(struct error){0}));
        for (size_t i = 0; i < count; i++)
            require_right_answer(fixture.table, text_of(words[i]), &key);
    }
    buffer_free(&key);
    fixture_clear(&fixture);
}
