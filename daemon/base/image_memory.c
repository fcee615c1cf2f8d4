#include "daemon/base/image_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "proto/image/segments/segment_image.h"

enum { CHECKSUM_STRIDE = 4 << 20 };

int image_draft_create(const char *folder, char **path, struct error *err)
{
    if (!directory_create(folder, err) ||
        !((*path = path_join(folder, "XXXXXX" TEMPORARY_SUFFIX)) || error_no_memory(err)))
        return -1;
    int fd = mkostemps(*path, sizeof TEMPORARY_SUFFIX - 1, O_CLOEXEC);
    if (fd < 0) {
        error_format(err, ERROR_DISK, "cannot write in %s: %s", folder, strerror(errno));
        free(*path);
        *path = NULL;
    }
    return fd;
}

bool image_memory_map(struct image_memory *memory, int fd, size_t size, bool resident,
                      struct error *err)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_set(err, errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK,
                         "cannot map a snapshot: %s", strerror(errno));
    memory->bytes = (struct text){data, size};
    if (!resident)
        return true;
    if (!memory_charge(size, err))
        return false;
    memory->charged = size;
    /* On a kernel that lacks this, checksumming faults the pages in. */
    madvise(data, size, MADV_POPULATE_READ);
    return true;
}

static bool is_resident(const struct image_memory *memory)
{
    return memory->region.data || memory->charged;
}

bool image_memory_open(struct image_memory *memory, struct error *err)
{
    memory->image = memory->kind == KIND_ROWS ? row_image_open(memory->bytes, err)
                                              : segment_image_open(memory->bytes, err);
    if (memory->image)
        memory->image->may_block = !is_resident(memory);
    return memory->image;
}

bool image_memory_copy(struct image_memory *copy, const struct image_memory *memory,
                       struct error *err)
{
    size_t size = memory->bytes.size;
    *copy = (struct image_memory){.kind = memory->kind};
    if (!region_reserve(&copy->region, size, err))
        return false;
    region_trim(&copy->region, size);
    copy->bytes = (struct text){memcpy(copy->region.data, memory->bytes.data, size), size};
    return image_memory_open(copy, err);
}

bool image_memory_checksum(const struct image_memory *memory, struct digest *checksum,
                           struct error *err)
{
    if (is_resident(memory)) {
        *checksum = digest_of(memory->bytes);
        return true;
    }
    struct digester *digester = digester_create();
    if (!digester)
        return error_no_memory(err);
    for (size_t done = 0; done < memory->bytes.size; done += CHECKSUM_STRIDE) {
        size_t left = memory->bytes.size - done;
        struct text part = {memory->bytes.data + done,
                            left < CHECKSUM_STRIDE ? left : CHECKSUM_STRIDE};
        digester_add(digester, part);
        madvise((void *)part.data, part.size, MADV_DONTNEED);
    }
    *checksum = digester_finish(digester);
    digester_free(digester);
    return true;
}

void image_memory_free(struct image_memory *memory)
{
    if (memory->image)
        memory->image->ops->close(memory->image);
    if (memory->region.data)
        region_free(&memory->region);
    else if (memory->bytes.data)
        munmap((void *)memory->bytes.data, memory->bytes.size);
    memory_refund(memory->charged);
    if (memory->draft)
        unlink(memory->draft);
    free(memory->draft);
    *memory = (struct image_memory){0};
}
