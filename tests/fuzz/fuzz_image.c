/*
 * Changes a few bytes of a real layer, plain or packed. If the checker passes it, then alone and in
 * its stack every operation must be safe, end, and give valid JSON and UTF-8.
 */
#include <stdlib.h>

#include "proto/image/rows/hash.h"
#include "proto/image/rows/layout.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/image_transcript.h"
#include "tests/unit/support/varied_table.h"

enum { VARIED_TABLES = 32, TABLES = VARIED_TABLES + 4 };

/* So that a finding can be repeated. */
REPLACEMENT(ssize_t, getrandom, (void *out, size_t size, unsigned flags))
{
    (void)flags;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)(0x9e3779b97f4a7c15 * (i + 1) * (i + 7) >> 56);
    return (ssize_t)size;
}

/* Networks, which are enough for a directory; domains; and ranges that overlap, with keys. */
static void build_matching(struct fixture *fixture, unsigned kind)
{
    static const char *const key[] = {"k", "lo", "hi"};
    *fixture = (struct fixture){.rules = {.key = {key, 1}, .on_duplicate = DUPLICATE_LAST}};
    fixture->rules.key_type = kind == 0 ? KEY_IP : kind == 1 ? KEY_DOMAIN : KEY_TEXT;
    if (kind > 1) {
        fixture->rules.key.count = 3;
        fixture->rules.range =
            (struct range_rule){key[1], key[2], kind == 2 ? POINT_NUMBER : POINT_IP, false};
    }
    struct buffer own = {0};
    for (unsigned layer = 0; layer < 3; layer++) {
        REQUIRE(!layer || fixture_reseed(fixture));
        for (unsigned i = layer; i < (kind ? 40 : 150); i += layer ? 7 : 1) {
            buffer_clear(&own);
            buffer_printf(&own,
                          kind == 1 ? "*.%u.example"
                          : kind    ? "%u"
                          : i % 4   ? "%u.0.0.0/24"
                                    : "%u.0.0.0/6",
                          kind > 1 ? i % 3 : i);
            const char *text = buffer_string(&own);
            REQUIRE(layer && i % 2
                        ? fixture_addf(fixture, kind > 1 ? "- %s/%u/%u" : "- %s", text, i, 99 - i)
                        : fixture_addf(fixture, "k=%s;lo=%u;hi=%u;v=%u", text, i, 99 - i, layer));
        }
        REQUIRE(fixture_finish(fixture));
    }
    buffer_free(&own);
}

/* A packed base, a packed upper layer and a plain one. Every other base is too small for codecs. */
static const struct layer_stack *stack_number(unsigned number)
{
    static struct layer_stack stacks[TABLES];
    struct layer_stack *stack = &stacks[number];
    if (stack->count)
        return stack;
    struct varied_table table;
    struct layer_stack half = {0};
    struct error err;
    const struct layer_stack *plain = &table.fixture.stack;
    if (number >= VARIED_TABLES)
        build_matching(&table.fixture, number - VARIED_TABLES);
    else
        REQUIRE(varied_build(&table, number, number % 2 ? 30 : 170) && varied_change(&table, 8) &&
                varied_change(&table, 5));
    size_t second = plain->count > 1;
    REQUIRE(stack_with_merged(&half, plain, 0, 1, NULL, &err) &&
            stack_with_merged(stack, &half, second, second + 1, NULL, &err));
    stack_free(&half);
    fixture_clear(&table.fixture);
    return stack;
}

/* Each change takes five bytes: a section, a place in it, how to change it, and by what. */
static void change(char *copy, const struct row_layout *layer, struct text input)
{
    const struct row_header *header = layer->header;
    const struct row_section sections[] = {
        {0, sizeof *header},
        header->records,
        header->records,
        header->buckets,
        header->dictionary,
        header->names,
        layer->codecs,
        header->directory,
        header->reverse,
        {layer->codecs.offset, 48},
        layer->lengths,
        layer->intervals,
        {(uint64_t)((char *)layer->interval_index.buckets - layer->base), CACHE_LINE},
    };
    for (int i = 0; i < 8 && input.size; i++) {
        struct row_section section = sections[fuzz_take_byte(&input) % COUNT_OF(sections)];
        size_t place = fuzz_take_byte(&input);
        place |= fuzz_take_byte(&input) << 8;
        unsigned how = fuzz_take_byte(&input) % 3;
        unsigned by = fuzz_take_byte(&input);
        char *byte = copy + section.offset + (section.size ? place % section.size : 0);
        if (section.size)
            *byte = (char)(how == 0 ? by : how == 1 ? *byte ^ 1U << by % 8 : *byte + by % 7 - 3);
    }
}

/* Most lines come again in every run, and parsing them would take most of the time. */
static void require_json(struct text line)
{
    static uint64_t passed[1 << 16];
    uint64_t hash = hash_text(line, 0);
    REQUIRE(passed[hash % COUNT_OF(passed)] == hash || fuzz_is_json(line));
    passed[hash % COUNT_OF(passed)] = hash;
}

static void require_valid_answers(struct image_bytes *const *layers, size_t count)
{
    struct image *image = row_image_open(layers, count, &(struct error){0});
    if (!image)
        return;
    struct buffer out = {0};
    image_transcribe(image, &out);
    REQUIRE(!out.failed);
    struct text rest = buffer_text(&out);
    for (struct text line; text_split(&rest, '\n', &line) && rest.data;)
        require_json(line);
    row_image_digest(image);
    buffer_free(&out);
    image->ops->close(image);
}

void fuzz(struct text input)
{
    const struct layer_stack *stack = stack_number(fuzz_take_byte(&input) % TABLES);
    size_t number = fuzz_take_byte(&input) % stack->count;
    struct text original = stack->layers[number]->bytes.text;
    void *copy;
    REQUIRE(posix_memalign(&copy, CACHE_LINE, original.size) == 0);
    memcpy(copy, original.data, original.size);
    change(copy, &row_image_of(stack->image)->layers[number], input);

    struct image_bytes changed = {.text = {copy, original.size}};
    if (row_image_check(changed.text, &(struct error){0})) {
        struct image_bytes *layers[MOST_LAYERS];
        memcpy(layers, stack->image->layers, sizeof layers);
        layers[number] = &changed;
        require_valid_answers(layers + number, 1);
        require_valid_answers(layers, stack->count);
    } else {
        REQUIRE(memcmp(copy, original.data, original.size) != 0);
    }
    free(copy);
}
