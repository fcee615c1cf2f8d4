#include "daemon/base/memory_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "proto/share/pages.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static bool fail(struct error *err)
{
    return error_set(err, ERROR_INTERNAL, "cannot make shared memory: %s", strerror(errno));
}

int memory_file_create(const char *name, size_t size, struct error *err)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0)
        return fd;
    fail(err);
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Most systems give shared memory no huge pages unasked. Asking needs one small page to exist, and
 * it is cheapest before there are more. */
static void make_huge_page(int fd, uint64_t offset)
{
    char *page = pages_reserve(HUGE_PAGE);
    if (page == MAP_FAILED)
        return;
    if (pwrite(fd, "", 1, (off_t)offset) == 1 &&
        mmap(page, HUGE_PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, (off_t)offset) != MAP_FAILED)
        madvise(page, HUGE_PAGE, MADV_COLLAPSE);
    munmap(page, HUGE_PAGE);
}

bool memory_file_fill(int fd, struct text bytes, uint64_t offset, struct error *err)
{
    if (bytes.size == HUGE_PAGE)
        make_huge_page(fd, offset);
    return file_write_at(fd, bytes, offset, err);
}

bool memory_file_seal(int fd, struct error *err)
{
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
    return fcntl(fd, F_ADD_SEALS, seals) == 0 || fail(err);
}
