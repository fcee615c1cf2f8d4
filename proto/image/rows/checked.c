/*
 * Nearly every row uses the codecs and the first values of the dictionary, and checking them each
 * time would cost far more than the row. So a view copies them when it first needs them checked.
 * A large dictionary stays in its file, and the values that a record names are checked with it.
 */
#include "proto/image/rows/checked.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LARGEST_COPIED_DICTIONARY = 256 << 10 };

static const struct dictionary empty;

static bool dictionary_is_large(const struct row_layout *layer)
{
    return layer->header->dictionary.size > LARGEST_COPIED_DICTIONARY;
}

static void copy_dictionary(const struct row_layout *layer, struct row_section values,
                            struct dictionary *copy)
{
    const struct dictionary *own = &layer->dictionary;
    char *codecs = memcpy(copy + 1, layer->base + layer->codecs.offset, layer->codecs.size);
    *copy = *own;
    copy->codecs = own->codecs ? codecs : NULL;
    if (!values.size)
        return;
    char *start = codecs + layer->codecs.size + -layer->codecs.size % sizeof(uint32_t);
    copy->firsts = memcpy(start, own->firsts, values.size);
    copy->offsets = copy->firsts + (own->offsets - own->firsts);
    copy->values = start + (own->values - (const char *)own->firsts);
}

const struct dictionary *layer_checked_dictionary(const struct row_layout *layer)
{
    _Atomic(struct dictionary *) *shared = &((struct row_layout *)layer)->dictionary_copy;
    struct dictionary *first = atomic_load_explicit(shared, memory_order_acquire);
    if (LIKELY(first))
        return first;

    struct row_section values = layer->header->dictionary;
    values.size = dictionary_is_large(layer) ? 0 : values.size;
    struct dictionary *copy =
        malloc(sizeof *copy + layer->codecs.size + sizeof(uint32_t) + values.size + VECTOR_SIZE);
    if (copy)
        copy_dictionary(layer, values, copy);
    /* The check comes second, so that it also vouches for the copy. */
    if (!image_bytes_check(layer->bytes, values.offset, values.size) ||
        !image_bytes_check(layer->bytes, layer->codecs.offset, layer->codecs.size)) {
        free(copy);
        return &empty;
    }
    /* Without memory for a copy, each use checks it all again. */
    if (!copy)
        return &layer->dictionary;
    if (atomic_compare_exchange_strong(shared, &first, copy))
        return copy;
    free(copy);
    return first;
}

static bool check_value(const struct row_layout *layer, const struct cell_reader *cells)
{
    const struct dictionary *dictionary = &layer->dictionary;
    if (cells->slot > dictionary->slots ||
        !layer_check_at(layer, &dictionary->firsts[cells->slot - 1], 2 * sizeof(uint32_t)))
        return false;
    const uint32_t *entry = cells_entry(cells, dictionary);
    if (!entry || !layer_check_at(layer, entry, sizeof *entry))
        return false;
    const char *start = dictionary->values + *entry;
    const char *at = start;
    if (!layer_check_at(layer, start, 1 + VARINT_MAX))
        return false;
    cell_take_text(&at, 0);
    bool in_one_block =
        (size_t)(start - layer->base) / CHECKED_BLOCK == (size_t)(at - layer->base) / CHECKED_BLOCK;
    return in_one_block || layer_check_at(layer, start, (size_t)(at - start));
}

static bool check_row_values(const struct row_layout *layer, struct payload payload)
{
    struct cell_reader cells = cells_of(payload);
    for (struct cell_value value; cells_take(&cells, &value);)
        if (cells.stored == STORED_AS_CODE && !check_value(layer, &cells))
            return false;
    return true;
}

static bool check_values(const struct row_layout *layer, struct payload payload)
{
    if (!(layer->header->flags & IMAGE_COLLECTED))
        return check_row_values(layer, payload);
    for (struct payload row; payload_next(&payload, &row);)
        if (!check_row_values(layer, row))
            return false;
    return true;
}

static bool check_until(const struct row_layout *layer, const char *end, uint64_t *checked)
{
    uint64_t wanted = (uint64_t)(end - layer->base);
    if (wanted <= *checked)
        return true;
    if (!image_bytes_check_blocks(layer->bytes, *checked, wanted))
        return false;
    *checked = image_block_count(wanted) * CHECKED_BLOCK;
    return true;
}

bool layer_check_record_blocks(const struct row_layout *layer, uint64_t offset, uint64_t *checked)
{
    /* Each size is checked before it is believed. */
    const char *at = layer->base + offset;
    *checked = *checked > offset ? *checked : offset;
    if (!offset || layer_checked_dictionary(layer) == &empty ||
        !check_until(layer, at + VARINT_MAX, checked))
        return false;
    struct text key = record_key(at);
    if (!check_until(layer, key.data + key.size + VARINT_MAX, checked))
        return false;
    struct payload payload = record_payload(at);
    return check_until(layer, payload.bytes.data + payload.bytes.size + VARINT_MAX, checked) &&
           check_until(layer, record_at(at).end, checked) &&
           (!dictionary_is_large(layer) || check_values(layer, payload));
}

bool thread_has_read_from_disk(void)
{
    /* Enough that the searches of the other layers, which may be cached, do not use them up. */
    enum { REMEMBERED_CALLS = 2 * MOST_LAYERS };
    static _Thread_local long blocks_read;
    static _Thread_local unsigned calls_left;
    struct rusage usage;
    if (calls_left && --calls_left)
        return true;
    if (getrusage(RUSAGE_THREAD, &usage) == 0 && usage.ru_inblock != blocks_read) {
        blocks_read = usage.ru_inblock;
        calls_left = REMEMBERED_CALLS;
    }
    return calls_left;
}

void layer_prefetch_block(const struct row_layout *layer, const char *at, bool from_disk)
{
    const char *block = layer->base + (size_t)(at - layer->base) / CHECKED_BLOCK * CHECKED_BLOCK;
    if (from_disk)
        madvise((char *)at - (uintptr_t)at % (uintptr_t)getpagesize(), 1, MADV_WILLNEED);
    for (size_t line = 0; line < CHECKED_BLOCK; line += CACHE_LINE)
        __builtin_prefetch(block + line);
}
