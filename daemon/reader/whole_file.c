#include "daemon/reader/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/base/files.h"

/* Tables seldom shrink to a twentieth, whereas a file of one byte repeated shrinks without bound.
 */
enum { MOST_GROWTH = 100, FREE_GROWTH = 256 << 20 };

bool whole_file_advance(struct whole_file *file, uint64_t bytes, struct error *err)
{
    struct reader_host *host = file->host;
    return !host->advance || host->advance(host, bytes, reader_lines(file->reader), err);
}

bool whole_file_read(struct whole_file *file, uint64_t offset, size_t size, void *out,
                     struct error *err)
{
    if (offset > file->size || size > file->size - offset)
        return error_set(err, ERROR_BAD_DATA, "the file is damaged or cut short; write it again");
    if (file->fd < 0 && size)
        memcpy(out, file->memory.data + offset, size);
    for (size_t done = 0; file->fd >= 0 && done < size;) {
        ssize_t got = pread(file->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return error_set(err, ERROR_BAD_DATA, "the file shrank while it was being read");
        if (got < 0 && errno != EINTR)
            return error_set(err, ERROR_DISK, "cannot read the file: %m");
        done += got > 0 ? (size_t)got : 0;
    }
    return whole_file_advance(file, size, err);
}

static bool check_growth(const struct whole_file *file, uint64_t size, struct error *err)
{
    return size <= FREE_GROWTH + MOST_GROWTH * file->host->stored_size ||
           error_set(err, ERROR_TOO_LARGE,
                     "the file inflates to more than %d times its size, which would have to be "
                     "kept on disk; unpack it",
                     MOST_GROWTH);
}

/* A table is served even while its state directory cannot be written to, so memory stands in. */
void whole_file_create(struct whole_file *file, struct reader *reader, struct reader_host *host)
{
    const char *folder = host->spool_folder;
    *file = (struct whole_file){.host = host, .reader = reader, .fd = -1};
    if (folder && directory_create(folder, &(struct error){0}))
        file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    file->owns_fd = file->fd >= 0;
}

bool whole_file_append(struct whole_file *file, struct text bytes, struct error *err)
{
    uint64_t size = file->size + bytes.size;
    if (file->fd >= 0) {
        if (!check_growth(file, size, err) || !file_write_at(file->fd, bytes, file->size, err))
            return false;
    } else if (bytes.size) {
        if (!region_reserve(&file->memory, size, err))
            return false;
        memcpy(file->memory.data + file->size, bytes.data, bytes.size);
    }
    file->size = size;
    return true;
}

void whole_file_close(struct whole_file *file)
{
    if (file->owns_fd)
        close(file->fd);
    region_free(&file->memory);
    *file = (struct whole_file){0};
}
