/* The input as a damaged file of the state directory, and as the fields of one whose checksum is
 * right, in each format. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/state/ledger.h"
#include "daemon/state/snapshot.h"
#include "tests/fuzz/fuzz.h"

#define ID "0123456789abcdef"

static const struct clock_reading some_time = {.now = 1000000, .trusted = 1000000};

/* Not durably, which would be slow. */
static void write_file(const char *path, struct text contents)
{
    struct error err;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    REQUIRE(fd >= 0 && file_write_at(fd, contents, 0, &err));
    close(fd);
}

static void add_frame(struct buffer *file, const struct file_type *type, struct text fields)
{
    struct buffer frame = {0};
    struct error err;
    checksummed_begin(&frame, type);
    if (memcmp(type->magic, LEDGER_FILE->magic, sizeof type->magic) == 0 && type->format > 2)
        pack_number(&frame, CHECKSUMMED_SIZE + sizeof(uint64_t) + fields.size);
    buffer_append_text(&frame, fields);
    REQUIRE(checksummed_end(&frame, &err));
    buffer_append_text(file, buffer_text(&frame));
    buffer_free(&frame);
}

static void require_it_reads_back(struct history *history, struct ledger_state *state)
{
    struct buffer encoded = {0};
    struct history again = {0};
    struct error err;
    bool is_cut;
    ledger_encode(history, state, some_time.now, &encoded);
    REQUIRE(checksummed_end(&encoded, &err));
    REQUIRE(records_decode(buffer_text(&encoded), "", &again, &state->last, &is_cut, &err) ==
            STORED_WHOLE);
    REQUIRE(!is_cut && again.count == history->count && again.length == history->length);
    history_free(&again);
    buffer_free(&encoded);
}

/* This surveys the snapshot too. */
static void as_ledger(const char *folder, struct text contents)
{
    struct history history = {0};
    struct ledger_state state;
    struct error err;
    write_file(IN_FOLDER(folder, "ledger"), contents);
    if (ledger_read(folder, &history, &state, some_time.now, &err) == STORED_WHOLE) {
        history_set_back(&history, some_time, 1);
        history_previous(&history);
        history_at(&history, state.last.written_at);
        require_it_reads_back(&history, &state);
    }
    history_free(&history);
}

static void as_layer(const char *folder, struct text contents)
{
    struct layer_identity identity = {.name.size = contents.size};
    struct layer *layer = NULL;
    struct error err;
    write_file(LAYER_PATH(folder, identity.name.digest), contents);
    if (layer_file_open(folder, &identity, &layer, &err) == STORED_WHOLE)
        layer_check(layer);
    layer_release(layer);
}

static void as_intact_files(const char *folder, struct text input, uint64_t format)
{
    struct file_type types[] = {*SNAPSHOT_FILE, *LEDGER_FILE, *LAYER_TRAILER};
    struct buffer file = {0};
    struct text half = {input.data, input.size / 2};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        types[i].format = format;
    add_frame(&file, &types[0], input);
    write_file(SNAPSHOT_PATH(folder, ID), buffer_text(&file));

    buffer_clear(&file);
    add_frame(&file, &types[1], input);
    as_ledger(folder, buffer_text(&file));
    add_frame(&file, &types[1], input);
    add_frame(&file, &types[1], half);
    as_ledger(folder, buffer_text(&file));

    buffer_clear(&file);
    buffer_append_text(&file, input);
    add_frame(&file, &types[2], (struct text){input.data, input.size < 24 ? input.size : 24});
    as_layer(folder, buffer_text(&file));
    buffer_free(&file);
}

void fuzz(struct text input)
{
    char folder[] = P_tmpdir "/fuzz-state-XXXXXX";
    struct error err;
    REQUIRE(mkdtemp(folder));
    write_file(SNAPSHOT_PATH(folder, ID), input);
    as_ledger(folder, input);
    as_layer(folder, input);
    for (uint64_t format = 1; format <= STATE_FORMAT; format++)
        as_intact_files(folder, input, format);
    REQUIRE(directory_remove(folder, &err));
}
