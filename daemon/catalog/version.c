#include "daemon/catalog/version.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/runtime/deadline.h"
#include "proto/timestamp.h"

enum { CHECKSUM_STRIDE = 4 << 20, ASKED_PRECISION_MS = 1000 };

static void image_free(struct deferred_free *garbage)
{
    struct version_image *image = CONTAINER_OF(garbage, struct version_image, garbage);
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

struct version_image *image_create(struct epochs *epochs, const char *id, enum table_kind kind,
                                   struct error *err)
{
    struct version_image *image = malloc(sizeof *image);
    if (!image) {
        (void)error_no_memory(err);
        return NULL;
    }
    *image = (struct version_image){
        .kind = kind,
        .holders = 1,
        .epochs = epochs,
        .garbage.free = image_free,
    };
    snprintf(image->version.id, sizeof image->version.id, "%.*s", VERSION_ID_SIZE - 1, id);
    return image;
}

bool image_map(struct version_image *image, int fd, size_t size, struct error *err)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_set(err, errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK,
                         "cannot map a snapshot: %s", strerror(errno));
    image->bytes = (struct text){data, size};
    return true;
}

bool image_make_resident(struct version_image *image, struct error *err)
{
    if (!memory_charge(image->bytes.size, err))
        return false;
    image->charged = image->bytes.size;
    /* On a kernel that lacks this, checksumming faults the pages in. */
    madvise((void *)image->bytes.data, image->bytes.size, MADV_POPULATE_READ);
    return true;
}

struct version_image *image_copy(const struct version_image *image, struct error *err)
{
    struct version_image *copy = image_create(image->epochs, image->version.id, image->kind, err);
    if (copy && region_reserve(&copy->memory, image->bytes.size, err)) {
        region_trim(&copy->memory, image->bytes.size);
        copy->bytes.data = memcpy(copy->memory.data, image->bytes.data, image->bytes.size);
        copy->bytes.size = image->bytes.size;
        if (image_open_view(copy, err))
            return copy;
    }
    image_release(copy);
    return NULL;
}

static bool is_resident(const struct version_image *image)
{
    return image->memory.data || image->charged;
}

bool image_open_view(struct version_image *image, struct error *err)
{
    image->table = build_kind_of(image->kind)->open(image->bytes, err);
    if (!image->table)
        return false;
    image->table->may_block = !is_resident(image);
    image->version.image = image->table;
    return true;
}

bool image_checksum(const struct version_image *image, struct digest *checksum, struct error *err)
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

struct version_image *image_hold(struct version_image *image)
{
    if (image)
        atomic_fetch_add_explicit(&image->holders, 1, memory_order_relaxed);
    return image;
}

void image_release(struct version_image *image)
{
    if (image && atomic_fetch_sub(&image->holders, 1) == 1)
        image_free(&image->garbage);
}

struct version *version_hold(struct version *version)
{
    image_hold((struct version_image *)version);
    return version;
}

void version_note_asked(struct version *version)
{
    /* Seldom written, so that the loops do not pass its cache line around. */
    struct version_image *image = (struct version_image *)version;
    int64_t now = timestamp_now();
    if (now - image->asked_at > ASKED_PRECISION_MS)
        image->asked_at = now;
}

void version_release(struct version *version)
{
    struct version_image *image = (struct version_image *)version;
    if (image && atomic_fetch_sub(&image->holders, 1) == 1)
        epochs_defer_free(image->epochs, &image->garbage);
}
