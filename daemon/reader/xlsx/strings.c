#include "daemon/reader/xlsx/strings.h"

#include "daemon/base/files.h"

/* XML larger than this share of the free budget has its strings kept in the spool's folder. */
enum { MEMORY_SHARE = 4 };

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
    ((size_t *)strings->ends.data)[strings->count++] = handler->text_start = handler->text_size;
    return true;
}

bool shared_strings_read(struct shared_strings *strings, struct archive_members *members,
                         const struct archive_member *part, uint64_t longest, struct error *err)
{
    *strings = (struct shared_strings){
        .handler = {.open = on_open, .close = on_close, .most_text = longest},
        .file = members->file};
    const char *folder = members->file->host->spool_folder;
    if (folder && memory_used() / MEMORY_SHARE + part->size > memory_limit() / MEMORY_SHARE) {
        if (!directory_create(folder, err))
            return false;
        strings->handler.text.folder = strings->ends.folder = folder;
    }
    return part_read(members, part, &strings->handler, err);
}

void shared_strings_free(struct shared_strings *strings)
{
    region_free(&strings->handler.text);
    region_free(&strings->ends);
}
