#include "daemon/base/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/image/segments/segment_image.h"

enum { CHECKSUM_STRIDE = 4 << 20 };

static struct layer *create(enum image_kind kind, struct error *err)
{
    struct layer *layer = allocate(sizeof *layer, err);
    if (layer)
        *layer = (struct layer){.kind = kind, .references = 1};
    return layer;
}

struct layer *layer_of_region(enum image_kind kind, struct region *region, size_t size,
                              struct error *err)
{
    struct layer *layer = create(kind, err);
    region_trim(region, layer ? size : 0);
    if (!layer)
        return NULL;
    layer->region = *region;
    layer->bytes.text = (struct text){region->data, size};
    layer->bytes.on_disk = region->folder;
    *region = (struct region){.folder = region->folder};
    return layer;
}

static bool map_file(struct layer *layer, int fd, size_t size, bool resident, struct error *err)
{
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return error_set(err, errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK,
                         "cannot map a snapshot: %s", strerror(errno));
    layer->bytes.text = (struct text){data, size};
    layer->bytes.on_disk = !resident;
    if (!resident)
        return true;
    if (!memory_charge(size, err))
        return false;
    layer->charged = size;
    /* On a kernel that lacks this, checksumming faults the pages in. */
    madvise(data, size, MADV_POPULATE_READ);
    return true;
}

struct layer *layer_map(enum image_kind kind, int fd, size_t size, bool resident, struct error *err)
{
    struct layer *layer = create(kind, err);
    if (layer && map_file(layer, fd, size, resident, err))
        return layer;
    layer_release(layer);
    return NULL;
}

struct layer *layer_copy(const struct layer *layer, struct error *err)
{
    struct text bytes = layer->bytes.text;
    struct region region = {0};
    if (!region_reserve(&region, bytes.size, err))
        return NULL;
    memcpy(region.data, bytes.data, bytes.size);
    return layer_of_region(layer->kind, &region, bytes.size, err);
}

bool layer_checksum(const struct layer *layer, struct digest *checksum, struct error *err)
{
    if (!layer->bytes.on_disk) {
        *checksum = digest_of(layer->bytes.text);
        return true;
    }
    struct digester *digester = digester_create();
    if (!digester)
        return error_no_memory(err);
    for (size_t done = 0; done < layer->bytes.text.size; done += CHECKSUM_STRIDE) {
        size_t left = layer->bytes.text.size - done;
        struct text part = {layer->bytes.text.data + done,
                            left < CHECKSUM_STRIDE ? left : CHECKSUM_STRIDE};
        digester_add(digester, part);
        madvise((void *)part.data, part.size, MADV_DONTNEED);
    }
    *checksum = digester_finish(digester);
    digester_free(digester);
    return true;
}

struct layer *layer_hold(struct layer *layer)
{
    atomic_fetch_add_explicit(&layer->references, 1, memory_order_relaxed);
    return layer;
}

void layer_release(struct layer *layer)
{
    if (!layer || atomic_fetch_sub(&layer->references, 1) != 1)
        return;
    if (layer->region.data)
        region_free(&layer->region);
    else if (layer->bytes.text.data)
        munmap((void *)layer->bytes.text.data, layer->bytes.text.size);
    memory_refund(layer->charged);
    if (layer->draft)
        unlink(layer->draft);
    free(layer->draft);
    free(layer);
}

bool stack_push(struct layer_stack *stack, struct layer *layer)
{
    if (layer)
        stack->layers[stack->count++] = layer;
    return layer;
}

void stack_share(struct layer_stack *stack, const struct layer_stack *other, size_t first,
                 size_t end)
{
    for (size_t i = first; i < end; i++)
        stack_push(stack, layer_hold(other->layers[i]));
}

bool stack_open(struct layer_stack *stack, struct error *err)
{
    struct image_bytes *bytes[MOST_LAYERS] = {0};
    for (size_t i = 0; i < stack->count; i++)
        bytes[i] = &stack->layers[i]->bytes;
    stack->image = stack->layers[0]->kind == KIND_ROWS ? row_image_open(bytes, stack->count, err)
                                                       : segment_image_open(bytes[0], err);
    return stack->image;
}

uint64_t stack_size(const struct layer_stack *stack)
{
    uint64_t size = 0;
    for (size_t i = 0; i < stack->count; i++)
        size += stack->layers[i]->bytes.text.size;
    return size;
}

void stack_free(struct layer_stack *stack)
{
    if (stack->image)
        stack->image->ops->close(stack->image);
    while (stack->count)
        layer_release(stack->layers[--stack->count]);
    stack->image = NULL;
}
