#include "daemon/build/rows/places.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_SHOWN_NAME = 240 };

bool places_end_run(struct places *places, struct error *err)
{
    if (!places->length)
        return true;
    if (!region_reserve(&places->runs, places->size + 2 * VARINT_MAX, err))
        return false;
    char *at = varint_put(places->runs.data + places->size, places->stride);
    places->size = (size_t)(varint_put(at, places->length) - places->runs.data);
    places->length = 0;
    return true;
}

uint64_t places_next(struct places_walk *walk)
{
    const struct places *places = walk->places;
    if (!walk->left && walk->offset < places->size) {
        const char *at = places->runs.data + walk->offset;
        walk->stride = varint_take(&at);
        walk->left = varint_take(&at);
        walk->offset = (size_t)(at - places->runs.data);
    } else if (!walk->left) {
        walk->stride = places->stride;
        walk->left = places->length;
    }
    walk->left--;
    return walk->place += walk->stride;
}

bool file_list_add(struct file_list *files, const char *name, uint64_t before, struct error *err)
{
    struct text with_nul = {name, strlen(name) + 1};
    if (!region_reserve(&files->entries, files->size + VARINT_MAX + with_nul.size, err))
        return false;
    char *at = varint_put(files->entries.data + files->size, before);
    files->size = (size_t)(bytes_put(at, with_nul) - files->entries.data);
    return true;
}

/* A message holds two names and the way out, and it is a name's end that tells it from others. */
static const char *end_of_name(const char *name)
{
    size_t size = strlen(name);
    const char *end = name + (size > LONGEST_SHOWN_NAME ? size - LONGEST_SHOWN_NAME : 0);
    while (((uint8_t)*end & 0xc0) == 0x80)
        end++;
    return end;
}

const char *file_list_describe(const struct file_list *files, uint64_t place,
                               char out[PLACE_TEXT_SIZE])
{
    const char *name = NULL;
    uint64_t line = 0;
    for (size_t offset = 0; offset < files->size;) {
        const char *at = files->entries.data + offset;
        uint64_t before = varint_take(&at);
        if (before >= place)
            break;
        name = at;
        line = place - before;
        offset = (size_t)(at - files->entries.data) + strlen(at) + 1;
    }
    if (!name)
        return "the previous version";
    const char *shown = end_of_name(name);
    snprintf(out, PLACE_TEXT_SIZE, "%s%s line %" PRIu64, shown == name ? "" : "...", shown, line);
    return out;
}
