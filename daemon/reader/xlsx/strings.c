#include "daemon/reader/xlsx/strings.h"

#include <sys/mman.h>

#include "daemon/base/files.h"

/* XML larger than this share of the free budget has its strings kept in the spool's folder. */
enum { MEMORY_SHARE = 4 };

/* The kernel maps a file's pages in groups, so even a short string is taken to map many. */
enum { MOST_MAPPED = 4 << 20, MAPPED_BY_A_STRING = 32 << 10 };

/* Keeps the resident size small. The pages stay in the file and in the kernel's cache. */
static void note_use(struct shared_strings *strings, size_t size)
{
    if (!strings->ends.folder || (strings->mapped += size + MAPPED_BY_A_STRING) < MOST_MAPPED)
        return;
    madvise(strings->handler.text.data, strings->handler.text.capacity, MADV_DONTNEED);
    madvise(strings->ends.data, strings->ends.capacity, MADV_DONTNEED);
    strings->mapped = 0;
}

static bool on_open(struct part_handler *handler, const char *name, const char **attributes,
                    struct error *err)
{
    (void)attributes, (void)err;
    rich_text_see(&CONTAINER_OF(handler, struct shared_strings, handler)->rich, handler, name,
                  true);
    return true;
}

static bool on_close(struct part_handler *handler, const char *name, struct error *err)
{
    struct shared_strings *strings = CONTAINER_OF(handler, struct shared_strings, handler);
    rich_text_see(&strings->rich, handler, name, false);
    if (strcmp(name, "si") != 0)
        return true;
    size_t ends_size = (strings->count + 1) * sizeof(size_t);
    if ((strings->ends.folder &&
         !whole_file_check_growth(strings->file, handler->text_size + ends_size, err)) ||
        !region_reserve(&strings->ends, ends_size, err))
        return false;
    part_unescape(handler);
    note_use(strings, handler->text_size - handler->text_start);
    ((size_t *)strings->ends.data)[strings->count++] = handler->text_start = handler->text_size;
    return true;
}

bool shared_strings_read(struct shared_strings *strings, struct archive_members *members,
                         const struct archive_member *part, uint64_t longest, struct error *err)
{
    *strings = (struct shared_strings){
        .handler = {.open = on_open, .close = on_close, .record_end = "si>", .most_text = longest},
        .file = members->file};
    const char *folder = members->file->host->spool_folder;
    if (folder && memory_used() / MEMORY_SHARE + part->size > memory_limit() / MEMORY_SHARE) {
        if (!directory_create(folder, err))
            return false;
        strings->handler.text.folder = strings->ends.folder = folder;
    }
    return part_read(members, part, &strings->handler, err);
}

struct text shared_strings_get(struct shared_strings *strings, size_t number)
{
    const size_t *ends = (const size_t *)strings->ends.data;
    const char *all = strings->handler.text.data;
    struct text text = text_between(all + (number ? ends[number - 1] : 0), all + ends[number]);
    note_use(strings, text.size);
    return text;
}

void shared_strings_free(struct shared_strings *strings)
{
    region_free(&strings->handler.text);
    region_free(&strings->ends);
}
