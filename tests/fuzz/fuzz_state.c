/* The input as a damaged file of the state directory, and as the fields of one whose checksum is
 * right. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/state/ledger.h"
#include "daemon/state/snapshot.h"
#include "tests/fuzz/fuzz.h"

#define ID "0123456789abcdef0123456789abcdef"

/* Not durably, which would be slow. */
static void write_file(const char *folder, const char *name, struct text contents)
{
    struct error err;
    char *path = path_join(folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    REQUIRE(fd >= 0 && file_write_at(fd, contents, 0, &err));
    close(fd);
    free(path);
}

static void as_ledger(const char *folder, struct text contents)
{
    struct history history = {0};
    struct ledger_state state;
    struct error err;
    write_file(folder, "ledger", contents);
    if (ledger_read(folder, &history, &state, &err) == STORED_WHOLE) {
        struct buffer encoded = {0};
        history_previous(&history);
        history_at(&history, state.written_at);
        ledger_encode(&history, &encoded);
        buffer_free(&encoded);
    }
    history_free(&history);
}

/* No input comes upon the checksum that would make it whole. */
static void as_snapshot(const char *folder, struct text contents)
{
    struct snapshot snapshot;
    struct error err;
    write_file(folder, ID SNAPSHOT_SUFFIX, contents);
    REQUIRE(snapshot_read(folder, ID, &snapshot, &err) != STORED_WHOLE);
}

void fuzz(struct text input)
{
    char folder[] = P_tmpdir "/fuzz-state-XXXXXX";
    struct buffer intact = {0};
    struct error err;
    REQUIRE(mkdtemp(folder));
    checksummed_begin(&intact, LEDGER_FILE);
    buffer_append_text(&intact, input);
    REQUIRE(checksummed_end(&intact, &err));
    as_ledger(folder, input);
    as_ledger(folder, buffer_text(&intact));
    as_snapshot(folder, input);
    buffer_free(&intact);
    REQUIRE(directory_remove(folder, &err));
}
