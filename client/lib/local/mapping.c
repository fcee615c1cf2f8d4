#include "client/lib/local/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proto/share/pages.h"

static LIST_HEAD(, mapping) mappings;

static char *map_file(int fd, size_t size, bool on_disk)
{
    char *data = pages_reserve(size);
    if (data == MAP_FAILED)
        return NULL;
    if (mmap(data, size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(data, size);
        return NULL;
    }
    /* A child that makes no calls would keep an old version for ever, and a core dump of the host
     * should not hold the tables. */
    madvise(data, size, MADV_DONTFORK);
    madvise(data, size, MADV_DONTDUMP);
    if (!on_disk)
        madvise(data, size, MADV_HUGEPAGE);
    return data;
}

struct mapping *mapping_open(int fd, const struct share_layer *layer)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || layer->size > (uint64_t)file.st_size ||
        layer->checksums_at > (uint64_t)file.st_size || layer->checksums_at % sizeof(uint32_t))
        return NULL;
    uint64_t size = layer->checksums_at
                        ? layer->checksums_at + image_block_count(layer->size) * sizeof(uint32_t)
                        : layer->size;
    if (size < layer->size || size > (uint64_t)file.st_size)
        return NULL;

    struct mapping *mapping;
    LIST_FOREACH (mapping, &mappings, link) {
        if (mapping->device == file.st_dev && mapping->inode == file.st_ino &&
            mapping->size == size && !mapping->bytes.damaged) {
            mapping->references++;
            return mapping;
        }
    }
    mapping = malloc(sizeof *mapping);
    char *data = mapping ? map_file(fd, size, layer->on_disk) : NULL;
    if (!data) {
        free(mapping);
        return NULL;
    }
    *mapping = (struct mapping){
        .bytes = {.text = {data, layer->size},
                  .checksums =
                      layer->checksums_at ? (uint32_t *)(data + layer->checksums_at) : NULL,
                  .salt = layer->salt,
                  .on_disk = layer->on_disk},
        .size = size,
        .device = file.st_dev,
        .inode = file.st_ino,
        .references = 1,
    };
    LIST_INSERT_HEAD(&mappings, mapping, link);
    return mapping;
}

void mapping_release(struct mapping *mapping)
{
    if (!mapping || --mapping->references)
        return;
    LIST_REMOVE(mapping, link);
    if (mapping->size)
        munmap((void *)mapping->bytes.text.data, mapping->size);
    free(mapping);
}

void mappings_forget_pages(void)
{
    struct mapping *mapping;
    LIST_FOREACH (mapping, &mappings, link)
        mapping->size = 0;
}

void mapping_check_length(struct mapping *mapping)
{
    size_t last_page = (mapping->size - 1) & -(size_t)sysconf(_SC_PAGESIZE);
    if (mapping->bytes.on_disk &&
        madvise((char *)mapping->bytes.text.data + last_page, 1, MADV_POPULATE_READ) != 0 &&
        errno == EFAULT)
        mapping->bytes.damaged = true;
}
