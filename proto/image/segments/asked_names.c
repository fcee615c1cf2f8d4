/*
 * A few names are each found by a binary search. Many would miss the cache at most of its steps, so
 * they are put in a hash table, and the image's names pass by that once.
 */
#include "proto/image/segments/asked_names.h"

#include <stdlib.h>

#include "proto/image/rows/hash.h"
#include "proto/timestamp.h"
#include "proto/varint.h"

/* One search costs about as much as passing this many names. */
enum { NAMES_PER_SEARCH = 16 };

struct name_slot {
    uint64_t place : 40; /* where its name starts in the list, plus one; 0 if it is empty */
    uint64_t tag : 23;
    uint64_t is_found : 1;
};

struct name_table {
    const char *names;
    struct name_slot *slots;
    size_t size;
    uint64_t seed; /* so that no request can make its names collide */
};

/* Names that go through the table together, so that their cache misses overlap. */
struct name_window {
    struct text names[IMAGE_WINDOW];
    uint64_t hashes[IMAGE_WINDOW];
    size_t count;
};

void asked_names_add(struct asked_names *list, struct text name)
{
    varint_append(&list->bytes, name.size);
    buffer_append_text(&list->bytes, name);
    list->count++;
}

static struct text take_name(const char **at)
{
    size_t size = varint_take(at);
    return bytes_take(at, size);
}

static bool refuse_name(const struct segment_image *image, struct text name, struct error *err)
{
    return error_set(err, ERROR_BAD_REQUEST, "unknown segment %s: %s", QUOTED(name),
                     image->header->ids_only ? "the table has `ids_only`, so it keeps no segments"
                                             : "the table's /segments route lists those there are");
}

static bool refuse_memory(struct error *err)
{
    return error_set(err, ERROR_OVERLOADED, "out of memory");
}

static bool search_each(const struct asked_names *list, const struct segment_image *image,
                        struct buffer *out, struct error *err)
{
    const size_t count = list->count;
    const char *at = list->bytes.data;
    uint32_t *ranks = (uint32_t *)buffer_reserve(out, count * sizeof *ranks);
    if (!ranks)
        return refuse_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct text name = take_name(&at);
        if (!segment_image_rank(image, name, &ranks[i]))
            return refuse_name(image, name, err);
    }
    qsort(ranks, count, sizeof *ranks, segment_rank_compare);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!kept || ranks[i] != ranks[kept - 1])
            ranks[kept++] = ranks[i];
    out->size = kept * sizeof *ranks;
    return true;
}

static struct name_slot *home_of(const struct name_table *table, uint64_t hash)
{
    return &table->slots[(unsigned __int128)hash * table->size >> 64];
}

/* The name's slot, or else the empty one where it belongs, which gets its tag. */
static struct name_slot *slot_of(const struct name_table *table, struct text name, uint64_t hash)
{
    const struct name_slot wanted = {.tag = hash % (1 << 23)};
    struct name_slot *slot = home_of(table, hash);
    for (; slot->place; slot = slot + 1 < table->slots + table->size ? slot + 1 : table->slots) {
        const char *at = table->names + slot->place - 1;
        if (slot->tag == wanted.tag && bytes_equal(take_name(&at), name))
            return slot;
    }
    *slot = wanted;
    return slot;
}

static void add_to_window(const struct name_table *table, struct name_window *window,
                          struct text name)
{
    uint64_t hash = hash_text(name, table->seed);
    __builtin_prefetch(home_of(table, hash));
    window->names[window->count] = name;
    window->hashes[window->count++] = hash;
}

/* Returns how many different names there are. */
static size_t fill_table(const struct name_table *table, size_t count)
{
    size_t different = 0;
    struct name_window window;
    for (const char *at = table->names; count > 0; count -= window.count) {
        const char *start = at;
        for (window.count = 0; window.count < IMAGE_WINDOW && window.count < count;)
            add_to_window(table, &window, take_name(&at));
        for (size_t i = 0; i < window.count; i++) {
            struct name_slot *slot = slot_of(table, window.names[i], window.hashes[i]);
            different += !slot->place;
            slot->place = (uint64_t)(start - table->names) + 1;
            start = window.names[i].data + window.names[i].size;
        }
    }
    return different;
}

static void pass_names(const struct name_table *table, const struct segment_image *image,
                       struct buffer *ranks)
{
    const uint64_t count = image->header->segment_count;
    struct name_window window;
    for (uint64_t first = 0; first < count; first += window.count) {
        for (window.count = 0; window.count < IMAGE_WINDOW && first + window.count < count;)
            add_to_window(table, &window, segment_image_name(image, first + window.count));
        for (size_t i = 0; i < window.count; i++)
            __builtin_prefetch(table->names + home_of(table, window.hashes[i])->place);
        for (size_t i = 0; i < window.count; i++) {
            struct name_slot *slot = slot_of(table, window.names[i], window.hashes[i]);
            if (!slot->place || slot->is_found)
                continue;
            slot->is_found = true;
            buffer_append(ranks, &(uint32_t){(uint32_t)(first + i)}, sizeof(uint32_t));
        }
    }
}

static bool find_by_table(const struct name_table *table, size_t count,
                          const struct segment_image *image, struct buffer *ranks,
                          struct error *err)
{
    size_t different = fill_table(table, count);
    pass_names(table, image, ranks);
    if (ranks->failed)
        return refuse_memory(err);
    for (const char *at = table->names; ranks->size / sizeof(uint32_t) < different;) {
        struct text name = take_name(&at);
        if (!slot_of(table, name, hash_text(name, table->seed))->is_found)
            return refuse_name(image, name, err);
    }
    return true;
}

bool asked_names_ranks(const struct asked_names *list, const struct segment_image *image,
                       struct buffer *ranks, struct error *err)
{
    if (list->bytes.failed)
        return refuse_memory(err);
    if (list->count * NAMES_PER_SEARCH <= image->header->segment_count)
        return !list->count || search_each(list, image, ranks, err);
    struct name_table table = {list->bytes.data, calloc(2 * list->count, sizeof *table.slots),
                               2 * list->count, (uint64_t)monotonic_ns()};
    bool ok =
        table.slots ? find_by_table(&table, list->count, image, ranks, err) : refuse_memory(err);
    free(table.slots);
    return ok;
}
