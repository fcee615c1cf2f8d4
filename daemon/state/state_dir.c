#include "daemon/state/state_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/layer.h"
#include "daemon/base/log.h"
#include "proto/percent.h"
#include "proto/timestamp.h"

#define TABLES "tables"
#define DROPPED "dropped"
#define FORMAT "format"

enum {
    LONGEST_FOLDER_NAME = 200,
    LONGEST_PATH = PATH_MAX - 1024,
    SPARE_SHARE = 10,
    MOST_SPARE_BYTES = 1 << 30,
    LOCK_TRIES = 20,
    LOCK_PAUSE_MICROSECONDS = 25000,
};

const char *folder_path(char out[PATH_MAX], const char *folder, const char *name,
                        const char *suffix)
{
    /* LONGEST_PATH rules this out; a path cut short must never name another file. */
    if (snprintf(out, PATH_MAX, "%s/%s%s", folder, name, suffix) >= PATH_MAX)
        out[0] = '\0';
    return out;
}

struct file_stamp state_file_stamp(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return (struct file_stamp){0};
    return (struct file_stamp){file.st_ino, (uint64_t)file.st_size,
                               file.st_mtim.tv_sec * 1000000000 + file.st_mtim.tv_nsec};
}

bool state_file_remove(const char *path, struct error *err)
{
    return unlink(path) == 0 || errno == ENOENT ||
           error_set(err, ERROR_DISK, "cannot remove %s: %s", path, strerror(errno));
}

enum stored stored_by_newer_release(const char *path, struct error *err)
{
    error_prepend(err, "%s is from a newer lookupd, and is left as it is", path);
    return STORED_NEWER;
}

enum stored stored_by_kind(uint64_t kind, const char *path, struct error *err)
{
    if (kind < KIND_COUNT)
        return STORED_WHOLE;
    error_format(err, ERROR_DISK, "it holds an unknown kind of table");
    return stored_by_newer_release(path, err);
}

/* A daemon that was just killed keeps its lock until the kernel has taken its memory back. */
static bool await_lock(int fd)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (errno != EWOULDBLOCK || tries == LOCK_TRIES)
            return false;
        usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return true;
}

/* ERROR_CONFLICT if another daemon has it. */
static bool take_lock(struct state_dir *state, const char *path, struct error *err)
{
    const char *lock = IN_FOLDER(path, "lock");
    state->lock_fd = open(lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    int cause = errno;
    state->read_only = state->lock_fd < 0 || access(path, W_OK) != 0;
    if (state->lock_fd < 0)
        state->lock_fd = open(lock, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (state->lock_fd < 0)
        return error_set(err, ERROR_DISK, "cannot write in %s: %s", path, strerror(cause));
    if (state->read_only && !state->was_asked_for)
        return error_set(err, ERROR_DISK, "%s is read-only", path);
    if (await_lock(state->lock_fd))
        return true;
    if (errno != EWOULDBLOCK)
        return error_set(err, ERROR_DISK, "cannot lock %s: %s", lock, strerror(errno));
    return error_set(err, ERROR_CONFLICT,
                     "another lookupd is using the state directory %s; give each its own "
                     "state_dir",
                     path);
}

static void encode_format(struct buffer *out, int64_t ran_until, int64_t trusted)
{
    checksummed_begin(out, FORMAT_FILE);
    pack_number(out, (uint64_t)ran_until);
    pack_number(out, (uint64_t)trusted);
}

/* Earlier formats lack the trusted moment, which then reads as 0. */
static void take_heartbeat(struct state_dir *state, struct unpacker *fields)
{
    struct clock_reading last = {.now = (int64_t)unpack_number(fields)};
    last.trusted = (int64_t)unpack_number(fields) ?: earlier_of(last.now, timestamp_now());
    clock_start(&state->clock, last);
    struct clock_reading time = clock_read(&state->clock);
    state->ran_until = moment_set_back(last.now, time.now, time.set_back);
}

static bool check_format(struct state_dir *state, const char *path, struct error *err)
{
    const char *file = IN_FOLDER(path, FORMAT);
    struct buffer bytes = {0};
    struct unpacker fields;
    enum stored stored = checksummed_read(file, FORMAT_FILE, &bytes, &fields, err);
    if (stored == STORED_WHOLE)
        take_heartbeat(state, &fields);
    buffer_free(&bytes);
    if (stored == STORED_NEWER || stored == STORED_UNREADABLE)
        return false;
    /* A failure shows soon enough, when a table has something to write. */
    if (stored != STORED_WHOLE || fields.format < STATE_FORMAT) {
        encode_format(&bytes, state->ran_until, clock_read(&state->clock).trusted);
        checksummed_write(&bytes, file, &(struct error){0});
    }
    state->format_fd = open(file, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    return true;
}

/* In place and without a sync: the file is smaller than a sector, and an old moment is safe. */
void state_dir_heartbeat(struct state_dir *state, struct clock_reading time)
{
    if (state->format_fd < 0 || state->ledgers_behind)
        return;
    struct buffer out = {0};
    struct error ignored;
    encode_format(&out, time.now, time.trusted);
    if (checksummed_end(&out, &ignored))
        file_write_at(state->format_fd, buffer_text(&out), 0, &ignored);
    buffer_free(&out);
}

static bool take_directory(struct state_dir *state, const char *path, struct error *err)
{
    if (!path)
        return error_set(err, ERROR_DISK, "there is no home directory for it; set state_dir");
    if (strlen(path) > LONGEST_PATH)
        return error_set(err, ERROR_DISK, "the path in state_dir is too long");
    return directory_create(path, err) && take_lock(state, path, err) &&
           check_format(state, path, err);
}

bool state_dir_open(struct state_dir *state, const char *path, bool is_default, struct error *err)
{
    *state = (struct state_dir){
        .lock_fd = -1,
        .format_fd = -1,
        .was_asked_for = path && !is_default,
    };
    clock_start(&state->clock, (struct clock_reading){0});
    if (take_directory(state, path, err)) {
        if (!directory_remove(IN_FOLDER(path, DROPPED), err))
            log_event(LEVEL_WARNING, NULL, "%s", err->message);
        state->path = strdup(path);
        if (state->path)
            return true;
        (void)error_no_memory(err);
    }
    state_dir_close(state, false);
    if (err->code == ERROR_OUT_OF_MEMORY || (err->code == ERROR_CONFLICT && state->was_asked_for))
        return false;
    error_format(&state->fault, ERROR_DISK, "running without a state directory: %s", err->message);
    log_event(LEVEL_WARNING, NULL, "%s (no snapshots, history or pins until a restart)",
              state->fault.message);
    return true;
}

void state_dir_close(struct state_dir *state, bool has_served)
{
    if (state->format_fd >= 0) {
        /* A period excludes its end, and a lookup may have been answered in this millisecond. */
        struct clock_reading time = clock_read(&state->clock);
        time.now++;
        if (has_served)
            state_dir_heartbeat(state, time);
        fsync(state->format_fd);
        close(state->format_fd);
    }
    if (state->lock_fd >= 0)
        close(state->lock_fd);
    free(state->path);
    state->path = NULL;
    state->lock_fd = state->format_fd = -1;
}

char *state_dir_folder(const struct state_dir *state, const char *table)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/" TABLES "/", state->path);
    size_t start = path.size;
    percent_append_encoded(&path, text_of(table), false);
    if (path.size - start > LONGEST_FOLDER_NAME) {
        /* No encoded name holds a plus sign. */
        char hex[DIGEST_HEX_SIZE];
        path.size = start + LONGEST_FOLDER_NAME;
        buffer_printf(&path, "+%s", digest_hex(hex, digest_of(text_of(table))));
    }
    char *folder = buffer_detach(&path);
    buffer_free(&path);
    return folder;
}

void state_dir_append_table_name(struct buffer *out, const char *folder)
{
    percent_append_decoded(out, text_of(strrchr(folder, '/') + 1), false);
}

const char *state_dir_next_folder(const struct state_dir *state, struct state_dir_walk *walk)
{
    if (!walk->listing &&
        !(state->path && (walk->listing = opendir(IN_FOLDER(state->path, TABLES)))))
        return NULL;
    for (const struct dirent *found; (found = readdir(walk->listing));)
        if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
            return folder_path(walk->path, state->path, TABLES "/", found->d_name);
    closedir(walk->listing);
    return NULL;
}

bool state_dir_discard(const struct state_dir *state, const char *folder, struct error *err)
{
    const char *dropped = IN_FOLDER(state->path, DROPPED);
    if (!directory_remove(dropped, err))
        return false;
    if (rename(folder, dropped) != 0)
        return errno == ENOENT ||
               error_set(err, ERROR_DISK, "cannot remove %s: %s", folder, strerror(errno));
    return file_sync_parent(folder, err) && directory_remove(dropped, err);
}

uint64_t state_dir_shortage(const struct state_dir *state, uint64_t needed)
{
    struct statvfs disk;
    if (!state->path || statvfs(state->path, &disk) != 0 || disk.f_blocks == 0)
        return 0;
    uint64_t spare = disk.f_blocks * disk.f_frsize / SPARE_SHARE;
    uint64_t wanted = needed + (spare < MOST_SPARE_BYTES ? spare : MOST_SPARE_BYTES);
    uint64_t available = disk.f_bavail * disk.f_frsize;
    return wanted > available ? wanted - available : 0;
}
