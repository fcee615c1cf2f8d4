#include "daemon/catalog/version.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/catalog/sync.h"
#include "proto/timestamp.h"

enum { CHECKSUM_STRIDE = 4 << 20, ASKED_PRECISION_MS = 1000 };

static void image_free(struct garbage *garbage)
{
    struct image *image = CONTAINER_OF(garbage, struct image, garbage);
    if (image->table)
        image->table->ops->close(image->table);
    if (image->memory.data)
        region_free(&image->memory);
    else if (image->bytes.data)
        munmap((void *)image->bytes.data, image->bytes.size);
    memory_refund(image->charged);
    if (image->draft)
        unlink(image->draft);
    free(image->draft);
    free(image);
}

struct image *image_create(struct reclaimer *reclaimer, const char *id, enum table_kind kind,
                           struct error *err)
{
    struct image *image = malloc(sizeof *image);
    if (!image) {
        (void)error_no_memory(err);
        return NULL;
    }
    *image = (struct image){
        .kind = kind,
        .holders = 1,
        .reclaimer = reclaimer,
        .garbage.free = image_free,
    };
    snprintf(image->version.id, sizeof image->version.id, "%.*s", VERSION_ID_SIZE - 1, id);
    return image;
}

bool image_map(struct image *image, int fd, size_t size, struct error *err)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_set(err, errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK,
                         "cannot map a snapshot: %s", strerror(errno));
    image->bytes = (struct text){data, size};
    return true;
}

bool image_make_resident(struct image *image, struct error *err)
{
    if (!memory_charge(image->bytes.size, err))
        return false;
    image->charged = image->bytes.size;
    /* On a kernel that lacks this, checksumming faults the pages in. */
    madvise((void *)image->bytes.data, image->bytes.size, MADV_POPULATE_READ);
    return true;
}

struct image *image_copy(const struct image *image, struct error *err)
{
    struct image *copy = image_create(image->reclaimer, image->version.id, image->kind, err);
    if (copy && region_reserve(&copy->memory, image->bytes.size, err)) {
        region_trim(&copy->memory, image->bytes.size);
        copy->bytes.data = memcpy(copy->memory.data, image->bytes.data, image->bytes.size);
        copy->bytes.size = image->bytes.size;
        if (image_open_table(copy, err))
            return copy;
    }
    image_release(copy);
    return NULL;
}

static bool is_resident(const struct image *image)
{
    return image->memory.data || image->charged;
}

bool image_open_table(struct image *image, struct error *err)
{
    image->table = build_kind_of(image->kind)->open(image->bytes, err);
    if (!image->table)
        return false;
    image->table->may_block = !is_resident(image);
    image->version.table = image->table;
    return true;
}

bool image_checksum(const struct image *image, struct digest *checksum, struct error *err)
{
    if (is_resident(image)) {
        *checksum = digest_of(image->bytes);
        return true;
    }
    struct digester *digester = digester_create();
    if (!digester)
        return error_no_memory(err);
    for (size_t done = 0; done < image->bytes.size; done += CHECKSUM_STRIDE) {
        size_t left = image->bytes.size - done;
        struct text part = {image->bytes.data + done,
                            left < CHECKSUM_STRIDE ? left : CHECKSUM_STRIDE};
        digester_add(digester, part);
        madvise((void *)part.data, part.size, MADV_DONTNEED);
    }
    *checksum = digester_finish(digester);
    digester_free(digester);
    return true;
}

struct image *image_hold(struct image *image)
{
    if (image)
        atomic_fetch_add_explicit(&image->holders, 1, memory_order_relaxed);
    return image;
}

void image_release(struct image *image)
{
    if (image && atomic_fetch_sub(&image->holders, 1) == 1)
        image_free(&image->garbage);
}

struct version *version_hold(struct version *version)
{
    image_hold((struct image *)version);
    return version;
}

void version_note_asked(struct version *version)
{
    /* Seldom written, so that the loops do not pass its cache line around. */
    struct image *image = (struct image *)version;
    int64_t now = timestamp_now();
    if (now - image->asked_at > ASKED_PRECISION_MS)
        image->asked_at = now;
}

void version_release(struct version *version)
{
    struct image *image = (struct image *)version;
    if (image && atomic_fetch_sub(&image->holders, 1) == 1)
        reclaimer_discard(image->reclaimer, &image->garbage);
}
