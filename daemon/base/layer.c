#include "daemon/base/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/base/memory_file.h"
#include "proto/image/segments/segment_image.h"
#include "proto/share/pages.h"
#include "proto/timestamp.h"

/* How long one call spends on moving a layer into shared memory. Most layers need only the first.
 */
enum { FIRST_COPY_MS = 1000, LATER_COPY_MS = 50 };

/* For the handler of SIGBUS. It may take the lock, since no holder of that reads a mapped file. */
static struct {
    pthread_mutex_t lock;
    LIST_HEAD(, layer) layers;
    size_t page_size; /* 0 until the handler is set */
    struct sigaction former;
} mapped = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A raw system call, since ThreadSanitizer would take the library's for a write to the pages. */
static bool map_over(const void *address, size_t size, int flags, int fd, uint64_t offset)
{
    return syscall(SYS_mmap, address, size, PROT_READ, flags | MAP_FIXED, fd, offset) != -1;
}

/* The whole pages that hold a layer's checksums. */
static struct text checksum_pages(const struct layer *layer)
{
    size_t skipped = (uintptr_t)layer->checksums % mapped.page_size;
    return (struct text){(const char *)layer->checksums - skipped,
                         skipped + image_block_count(layer->bytes.text.size) * sizeof(uint32_t)};
}

/* If the address lies in the mapping, that reads as zeros from its page on. */
static bool blank_from(struct layer *layer, struct text mapping, uintptr_t address)
{
    size_t offset = (address - (uintptr_t)mapping.data) / mapped.page_size * mapped.page_size;
    if (offset >= mapping.size)
        return false;
    layer->bytes.damaged = true;
    return map_over(mapping.data + offset, mapping.size - offset, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                    0);
}

/* A read of a file that has been cut, or that the disk cannot give, fails only its query. */
static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    (void)context;
    int cause = errno;
    bool is_mended = false;
    if (info->si_code == BUS_ADRERR) {
        uintptr_t address = (uintptr_t)info->si_addr;
        pthread_mutex_lock(&mapped.lock);
        for (struct layer *layer = LIST_FIRST(&mapped.layers); layer && !is_mended;
             layer = LIST_NEXT(layer, link))
            is_mended = blank_from(layer, layer->bytes.text, address) ||
                        (layer->checksums && blank_from(layer, checksum_pages(layer), address));
        pthread_mutex_unlock(&mapped.lock);
    }
    if (!is_mended) {
        sigaction(signal, &mapped.former, NULL);
        raise(signal);
    }
    errno = cause;
}

/* Call it before the layer's file is read. `checksums` is NULL if it has none yet. */
static void watch(struct layer *layer, uint32_t *checksums)
{
    pthread_mutex_lock(&mapped.lock);
    if (!mapped.page_size) {
        mapped.page_size = (size_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
                  &mapped.former);
    }
    if (!layer->link.le_prev)
        LIST_INSERT_HEAD(&mapped.layers, layer, link);
    layer->checksums = checksums;
    pthread_mutex_unlock(&mapped.lock);
}

static bool fail_to_map(struct error *err)
{
    return error_set(err, errno == ENOMEM ? ERROR_OUT_OF_MEMORY : ERROR_DISK,
                     "cannot map a layer: %s", strerror(errno));
}

/* The salt only has to differ between files. */
static struct layer *create(enum image_kind kind, struct error *err)
{
    struct layer *layer = allocate(sizeof *layer, err);
    if (layer)
        *layer = (struct layer){.kind = kind,
                                .references = 1,
                                .bytes.salt = (uint32_t)monotonic_ns(),
                                .moving = PTHREAD_MUTEX_INITIALIZER,
                                .fd = -1};
    return layer;
}

/* `fd` stays the caller's. Without a descriptor to spare, the layer merely cannot be lent. */
static void note_place(struct layer *layer, int fd, bool has_checksums)
{
    if (layer->fd >= 0)
        close(layer->fd);
    layer->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    layer->fd_has_checksums = has_checksums;
    layer->shared_size = 0;
}

struct layer *layer_of_region(enum image_kind kind, struct region *region, size_t size,
                              struct error *err)
{
    struct layer *layer = create(kind, err);
    region_trim(region, layer ? size : 0);
    if (!layer)
        return NULL;
    layer->bytes.text = (struct text){region->data, size};
    if (region->folder) {
        layer->bytes.on_disk = true;
        layer->draft = region->path;
        layer->fd = region->fd;
        watch(layer, NULL);
    } else {
        layer->charged = region->capacity;
    }
    *region = (struct region){.folder = region->folder};
    return layer;
}

struct layer *layer_map(enum image_kind kind, int fd, size_t size, struct error *err)
{
    struct layer *layer = create(kind, err);
    if (!layer)
        return NULL;
    char *data = pages_reserve(size);
    if (data != MAP_FAILED) {
        layer->bytes.text = (struct text){data, size};
        layer->bytes.on_disk = true;
        watch(layer, NULL);
        note_place(layer, fd, false);
        if (map_over(data, size, MAP_SHARED, fd, 0))
            return layer;
    }
    fail_to_map(err);
    layer_release(layer);
    return NULL;
}

/* Makes room for the checksums, at the same place in their pages as they have in a file. */
static bool reserve_checksums(struct layer *layer, struct error *err)
{
    size_t size = layer->bytes.text.size;
    size_t skipped = layer_checksums_at(size) % (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, skipped + image_block_count(size) * sizeof(uint32_t),
                       PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return fail_to_map(err);
    watch(layer, (uint32_t *)(pages + skipped));
    return true;
}

/* Readers begin to check before there is a file to distrust. */
static bool map_file(struct layer *layer, int fd, struct error *err)
{
    struct image_bytes *bytes = &layer->bytes;
    if (!layer->checksums && !reserve_checksums(layer, err))
        return false;
    struct text pages = checksum_pages(layer);
    uint64_t offset = layer_checksums_at(bytes->text.size) / mapped.page_size * mapped.page_size;
    if (!map_over(pages.data, pages.size, MAP_SHARED, fd, offset))
        return fail_to_map(err);
    bytes->on_disk = true;
    bytes->checksums = layer->checksums;
    if (!map_over(bytes->text.data, bytes->text.size, MAP_SHARED, fd, 0))
        return fail_to_map(err);
    memory_refund(layer->charged);
    layer->charged = 0;
    return true;
}

bool layer_move_to_file(struct layer *layer, int fd, struct error *err)
{
    pthread_mutex_lock(&layer->moving);
    bool moved = map_file(layer, fd, err);
    if (layer->bytes.on_disk)
        note_place(layer, moved ? fd : -1, true);
    pthread_mutex_unlock(&layer->moving);
    return moved;
}

struct text layer_stride(const struct layer *layer, uint64_t offset)
{
    size_t left = layer->bytes.text.size - offset;
    return (struct text){layer->bytes.text.data + offset,
                         left < LAYER_STRIDE ? left : LAYER_STRIDE};
}

void layer_end_stride(const struct layer *layer, struct text stride)
{
    if (!layer->charged)
        madvise((void *)stride.data, stride.size, MADV_DONTNEED);
}

/* It is the copy that is checked, as the file may change at any moment. */
static bool copy_checked(struct layer *layer, char *to, const atomic_bool *cancelled,
                         struct error *err)
{
    struct image_bytes *bytes = &layer->bytes;
    struct image_bytes copy = {
        .text = {to, bytes->text.size},
        .checksums = bytes->checksums,
        .salt = bytes->salt,
    };
    for (size_t done = 0; done < copy.text.size && !bytes->damaged; done += LAYER_STRIDE) {
        if (cancelled && *cancelled)
            return error_set(err, ERROR_CANCELLED, "the table is stopping");
        struct text stride = layer_stride(layer, done);
        memcpy(to + done, stride.data, stride.size);
        layer_end_stride(layer, stride);
        if (!image_bytes_check(&copy, done, stride.size))
            bytes->damaged = true;
    }
    return !bytes->damaged || error_set(err, ERROR_DISK, "a layer's file is damaged");
}

static bool take_pages(struct layer *layer, const struct region *region, struct error *err)
{
    struct image_bytes *bytes = &layer->bytes;
    pthread_mutex_lock(&layer->moving);
    bool moved = syscall(SYS_mremap, region->data, region->capacity, region->capacity,
                         MREMAP_MAYMOVE | MREMAP_FIXED, bytes->text.data) != -1 ||
                 fail_to_map(err);
    if (moved) {
        layer->charged = region->capacity;
        bytes->checksums = NULL;
        bytes->on_disk = false;
        note_place(layer, -1, false);
    }
    pthread_mutex_unlock(&layer->moving);
    return moved;
}

bool layer_move_to_memory(struct layer *layer, const atomic_bool *cancelled, struct error *err)
{
    struct region region = {0};
    if (layer->charged)
        return true;
    if (!region_reserve(&region, layer->bytes.text.size, err))
        return false;
    region_trim(&region, layer->bytes.text.size);
    if (copy_checked(layer, region.data, cancelled, err) && take_pages(layer, &region, err))
        return true;
    region_free(&region);
    return false;
}

/* Each piece takes the place of its original at once, so the layer never needs room for two. */
static bool move_to_shared_memory(struct layer *layer, struct error *err)
{
    struct text text = layer->bytes.text;
    if (layer->shared_size == text.size)
        return true;
    if (layer->fd < 0 && (layer->fd = memory_file_create("lookupd-layer", text.size, err)) < 0)
        return false;
    int64_t deadline = monotonic_ms() + (layer->shared_size ? LATER_COPY_MS : FIRST_COPY_MS);
    do {
        size_t done = layer->shared_size, left = text.size - done;
        struct text piece = {text.data + done, left < HUGE_PAGE ? left : HUGE_PAGE};
        if (!memory_file_fill(layer->fd, piece, done, err) ||
            (piece.size == left && !memory_file_seal(layer->fd, err)) ||
            !(map_over(piece.data, piece.size, MAP_SHARED | MAP_POPULATE, layer->fd, done) ||
              fail_to_map(err)))
            return false;
        layer->shared_size += piece.size;
        if (layer->shared_size == text.size)
            return true;
    } while (monotonic_ms() < deadline);
    return error_set(err, ERROR_TABLE_NOT_READY, "a layer is still moving into shared memory");
}

static int lend(struct layer *layer, struct share_layer *lent, struct error *err)
{
    const struct image_bytes *bytes = &layer->bytes;
    if (!bytes->on_disk && !move_to_shared_memory(layer, err))
        return -1;
    if (layer->fd < 0 || bytes->damaged || (bytes->checksums && !layer->fd_has_checksums)) {
        error_format(err, ERROR_TABLE_NOT_READY, "a layer has no file that a client could check");
        return -1;
    }
    *lent = (struct share_layer){
        .size = bytes->text.size,
        .checksums_at = bytes->checksums ? layer_checksums_at(bytes->text.size) : 0,
        .salt = bytes->salt,
        .on_disk = bytes->on_disk,
    };
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", layer->fd);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_format(err, ERROR_INTERNAL, "cannot open %s: %s", path, strerror(errno));
    return fd;
}

int layer_lend(struct layer *layer, struct share_layer *lent, struct error *err)
{
    pthread_mutex_lock(&layer->moving);
    int fd = lend(layer, lent, err);
    pthread_mutex_unlock(&layer->moving);
    return fd;
}

bool layer_compute_checksums(struct layer *layer, struct digest *whole, struct error *err)
{
    struct image_bytes *bytes = &layer->bytes;
    if (!reserve_checksums(layer, err))
        return false;
    struct digester *digester = digester_create();
    if (!digester)
        return error_no_memory(err);
    for (size_t done = 0; done < bytes->text.size; done += LAYER_STRIDE) {
        struct text stride = layer_stride(layer, done);
        for (size_t block = done / CHECKED_BLOCK; block < image_block_count(done + stride.size);
             block++)
            layer->checksums[block] = image_block_checksum(bytes->text, block, bytes->salt);
        digester_add(digester, stride);
        layer_end_stride(layer, stride);
    }
    *whole = digester_finish(digester);
    digester_free(digester);
    bytes->checksums = layer->checksums;
    return true;
}

bool layer_check(struct layer *layer)
{
    struct image_bytes *bytes = &layer->bytes;
    for (size_t done = 0; bytes->checksums && done < bytes->text.size && !bytes->damaged;
         done += LAYER_STRIDE) {
        image_bytes_check(bytes, done, LAYER_STRIDE);
        layer_end_stride(layer, layer_stride(layer, done));
    }
    return !bytes->damaged;
}

bool layer_is_shared(const struct layer *layer)
{
    return layer->references > 1;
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
    pthread_mutex_lock(&mapped.lock);
    if (layer->link.le_prev)
        LIST_REMOVE(layer, link);
    pthread_mutex_unlock(&mapped.lock);
    if (layer->checksums)
        munmap((void *)checksum_pages(layer).data, checksum_pages(layer).size);
    if (layer->bytes.text.data)
        munmap((void *)layer->bytes.text.data, layer->bytes.text.size);
    memory_refund(layer->charged);
    note_place(layer, -1, false);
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

bool stack_has(const struct layer_stack *stack, const struct layer *layer)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->layers[i] == layer)
            return true;
    return false;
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
