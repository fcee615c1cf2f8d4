/* The input is a file. It must be refused, or give cells that are what their kinds promise. */
#include <stdlib.h>

#include "daemon/base/memory.h"
#include "daemon/reader/reader.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_MEMORY = 16 << 20, MOST_REPORTS = 300, MOST_ROWS = 300 };

REPLACEMENT(bool, region_reserve, (struct region * region, size_t size, struct error *err))
{
    if (size <= region->capacity)
        return true;
    if (!memory_charge(size - region->capacity, err))
        return false;
    region->data = realloc(region->data, size);
    REQUIRE(region->data);
    memset(region->data + region->capacity, 0, size - region->capacity);
    region->capacity = size;
    return true;
}

REPLACEMENT(void, region_free, (struct region * region))
{
    memory_refund(region->capacity);
    free(region->data);
    *region = (struct region){0};
}

static uint32_t columns;
static unsigned reports;

static bool open_file(struct row_sink *sink, const char *name, struct error *err)
{
    (void)sink, (void)name, (void)err;
    return true;
}

static bool close_file(struct row_sink *sink, struct error *err)
{
    return open_file(sink, "", err);
}

static bool take_column(struct row_sink *sink, struct text name, uint32_t *column,
                        struct error *err)
{
    (void)sink, (void)err;
    REQUIRE(fuzz_is_utf8(name));
    *column = columns++;
    return true;
}

static bool take_row(struct row_sink *sink, const struct cell *cells, size_t count, uint64_t line,
                     struct error *err)
{
    (void)sink;
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        REQUIRE(cell->column < columns && fuzz_is_utf8(cell->text));
        if (cell->kind == CELL_NUMBER || cell->kind == CELL_JSON)
            REQUIRE(fuzz_is_json(cell->text));
        for (size_t i = 0; cell->kind == CELL_PLAIN && i < cell->text.size; i++)
            REQUIRE((unsigned char)cell->text.data[i] >= ' ' &&
                    !strchr("\"\\", cell->text.data[i]));
    }
    return line < MOST_ROWS || error_set(err, ERROR_CANCELLED, "enough");
}

/* It declines, so that the rows are then checked one by one. */
static enum batch_outcome check_batch(struct row_sink *sink, const struct row_batch *batch,
                                      uint64_t line, struct error *err)
{
    (void)sink, (void)line, (void)err;
    for (size_t i = 0; i < batch->width; i++) {
        const struct batch_column *column = &batch->columns[i];
        for (size_t row = 0; row < batch->count; row++) {
            struct text text = column->cells[row].text;
            (void)*(const volatile char *)(text.data + text.size + BATCH_PADDING - 1);
            REQUIRE(!column->memo || column->ids[row] < column->memo->count);
            if (column->memo && column->ids[row] == column->ids[0])
                REQUIRE(text_equal(text, column->cells[0].text));
        }
    }
    return BATCH_DECLINED;
}

/* A few bytes can validly hold billions of rows. */
static bool advance(struct reader_host *host, uint64_t bytes, uint64_t lines, struct error *err)
{
    (void)host, (void)bytes, (void)lines;
    return ++reports < MOST_REPORTS || error_set(err, ERROR_CANCELLED, "enough");
}

void fuzz(struct text input)
{
    static const char *const key[] = {"id", "user.id"};
    static const struct string_pair types[] = {{"c0", "hex"}, {"c1", "hex"}, {"c2", "hex"}};
    if (!text_starts_with(input, "PAR1\x15"))
        return;
    struct read_options options = {.key = {key, 1},
                                   .columns = {key, input.size % 2 * 2},
                                   .types = {types, COUNT_OF(types)},
                                   .max_bad_rows = UINT64_MAX};
    struct limits limits = DEFAULT_LIMITS;
    limits.row = 1 << 12;
    struct row_sink sink = {.open_file = open_file,
                            .column = take_column,
                            .row = take_row,
                            .close_file = close_file,
                            .batch = check_batch};
    struct reader_host host = {.advance = advance};
    struct error err;
    columns = reports = 0;
    memory_set_limit(MOST_MEMORY);

    struct reader *reader = reader_create(&options, &limits, &sink, &err);
    REQUIRE(reader);
    reader_set_host(reader, &host);
    if (!reader_open_file(reader, "t", &err) || !reader_feed(reader, input, &err) ||
        !reader_close_file(reader, &err))
        REQUIRE(err.code != ERROR_NONE && err.code != ERROR_INTERNAL);
    reader_free(reader);
    REQUIRE(memory_used() == 0);
}
