/*
 * The input is a list of edits to a real segment image, each of a position in two bytes and a new
 * value. Reading what results must be safe, and must give good answers if the checker passes it.
 */
#include <stdlib.h>

#include "proto/image/segments/audience.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/segment_rig.h"

static struct text build_sample(void)
{
    static const char *const key[] = {"id"};
    struct buffer lines = {0};
    struct buffer sample = {0};
    buffer_append_string(&lines, "{\"id\":007,\"segments\":[1]}\n{\"id\":\"é\",\"segments\":[]}\n");
    for (unsigned i = 0; i < 24; i++)
        buffer_printf(&lines, "{\"id\":\"%x\",\"segments\":[\"all\",%u]}\n", i * 977, i % 3);
    void *state;
    REQUIRE(rig_setup(&state) == 0);
    struct rig *rig = state;
    rig->read.key = (struct name_list){key, 1};
    rig->read.value = "segments";
    REQUIRE(rig_build_text(rig, buffer_text(&lines)));
    buffer_append_text(&sample, rig->table->layers[0]->text);
    REQUIRE(rig_teardown(&state) == 0);
    buffer_free(&lines);
    return buffer_text(&sample);
}

static void read_rows(const struct image *image, bool is_good)
{
    struct buffer text = {0};
    struct buffer scratch = {0};
    struct row_cursor cursor = {0};
    row_id row;
    for (unsigned i = 0; i < 100 && (row = image->ops->next(image, &cursor, &scratch)); i++) {
        buffer_clear(&text);
        image->ops->write_answer(image, row, &(struct projection){.shape = PROJECT_ROW}, &text);
        REQUIRE(!is_good || fuzz_is_json(buffer_text(&text)));
        buffer_clear(&text);
        image->ops->write_key(image, row, &text);
        struct text key = buffer_text(&text);
        REQUIRE(image->ops->find_parts(image, &key, &scratch) == row || !is_good);
    }
    image->ops->find_parts(image, &TEXT("7"), &scratch);
    buffer_free(&text);
    buffer_free(&scratch);
}

static void read_audience(const struct segment_image *image, bool is_good)
{
    struct error err;
    struct buffer members = {0};
    struct audience *audience = audience_create(image, &err);
    for (uint64_t rank = 0; rank < image->header->segment_count; rank++)
        audience_add(audience, AUDIENCE_ANY, segment_image_name(image, rank));
    bool fine = audience_start(audience, &err);
    for (; fine && !audience_is_done(audience); buffer_clear(&members))
        fine = audience_step(audience, &members, &err) && image_check_intact(&image->base, &err);
    REQUIRE(fine || !is_good);
    audience_free(audience);
    buffer_free(&members);
}

void fuzz(struct text input)
{
    static struct text sample;
    sample = sample.size ? sample : build_sample();
    char *bytes = memcpy(malloc(sample.size), sample.data, sample.size);
    bool is_edited = input.size > 0;
    while (input.size) {
        size_t position = fuzz_take_byte(&input);
        position += (size_t)fuzz_take_byte(&input) << 8;
        bytes[position % sample.size] = (char)fuzz_take_byte(&input);
    }
    struct error err;
    struct image_bytes layer = {.text = {bytes, sample.size}};
    struct image *image = segment_image_open(&layer, &err);
    bool is_good = image && segment_image_check(segment_image_of(image), &err);
    REQUIRE(is_good || is_edited);
    if (image) {
        layer.damaged = false;
        read_audience(segment_image_of(image), is_good);
        read_rows(image, is_good);
        REQUIRE(fuzz_is_json(segment_image_report(segment_image_of(image))) || !is_good);
        REQUIRE(!layer.damaged || !is_good);
        image->ops->close(image);
    }
    free(bytes);
}
