#include "daemon/reader/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/base/files.h"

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

bool whole_file_create(struct whole_file *file, struct error *err)
{
    const char *folder = file->host->spool_folder;
    file->fd = -1;
    if (!folder)
        return true;
    if (!directory_create(folder, err))
        return false;
    file->fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    file->owns_fd = file->fd >= 0;
    return file->owns_fd || error_set(err, ERROR_DISK, "cannot create a file in %s: %m", folder);
}

bool whole_file_append(struct whole_file *file, struct text bytes, struct error *err)
{
    if (file->fd >= 0 ? !file_write_at(file->fd, bytes, file->size, err)
                      : !region_reserve(&file->memory, file->size + bytes.size, err))
        return false;
    if (file->fd < 0 && bytes.size)
        memcpy(file->memory.data + file->size, bytes.data, bytes.size);
    file->size += bytes.size;
    return true;
}

void whole_file_close(struct whole_file *file)
{
    if (file->owns_fd)
        close(file->fd);
    region_free(&file->memory);
    *file = (struct whole_file){0};
}
