#include "daemon/build/rows/line_map.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_SHOWN_NAME = 240 };

bool line_map_end_run(struct line_map *lines, struct error *err)
{
    if (!lines->length)
        return true;
    if (!region_reserve(&lines->runs, lines->size + 2 * VARINT_MAX, err))
        return false;
    char *at = varint_put(lines->runs.data + lines->size, lines->stride);
    lines->size = (size_t)(varint_put(at, lines->length) - lines->runs.data);
    lines->length = 0;
    return true;
}

uint64_t line_map_next(struct line_map_walk *walk)
{
    const struct line_map *lines = walk->lines;
    if (!walk->left && walk->offset < lines->size) {
        const char *at = lines->runs.data + walk->offset;
        walk->stride = varint_take(&at);
        walk->left = varint_take(&at);
        walk->offset = (size_t)(at - lines->runs.data);
    } else if (!walk->left) {
        walk->stride = lines->stride;
        walk->left = lines->length;
    }
    walk->left--;
    return walk->input_line += walk->stride;
}

bool file_list_add(struct file_list *files, const char *name, uint64_t before, struct error *err)
{
    struct text with_nul = {name, strlen(name) + 1};
    if (!region_reserve(&files->names, files->size + VARINT_MAX + with_nul.size, err))
        return false;
    char *at = varint_put(files->names.data + files->size, before);
    files->size = (size_t)(bytes_put(at, with_nul) - files->names.data);
    return true;
}

/* A message must fit two names and a remedy. Long paths differ at their ends, so those are kept. */
static const char *end_of_name(const char *name)
{
    size_t size = strlen(name);
    const char *end = name + (size > LONGEST_SHOWN_NAME ? size - LONGEST_SHOWN_NAME : 0);
    while (((uint8_t)*end & 0xc0) == 0x80)
        end++;
    return end;
}

const char *file_list_describe(const struct file_list *files, uint64_t input_line,
                               char out[LINE_TEXT_SIZE])
{
    const char *name = NULL;
    uint64_t line = 0;
    for (size_t offset = 0; offset < files->size;) {
        const char *at = files->names.data + offset;
        uint64_t before = varint_take(&at);
        if (before >= input_line)
            break;
        name = at;
        line = input_line - before;
        offset = (size_t)(at - files->names.data) + strlen(at) + 1;
    }
    if (!name)
        return "the previous version";
    const char *shown = end_of_name(name);
    snprintf(out, LINE_TEXT_SIZE, "%s%s line %" PRIu64, shown == name ? "" : "...", shown, line);
    return out;
}
