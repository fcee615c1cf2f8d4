#include "daemon/reader/xlsx/strings.h"

/* The strings may take this share of the memory that is free. */
enum { MEMORY_SHARE = 4 };

static bool on_open(struct part_handler *handler, const char *name, const char **attributes,
                    struct error *err)
{
    (void)attributes, (void)err;
    rich_text_see(&CONTAINER_OF(handler, struct shared_strings, handler)->rich, handler, name,
                  true);
    return true;
}

static bool move_to_spools(struct shared_strings *strings, struct error *err)
{
    struct part_handler *handler = &strings->handler;
    uint64_t *ends = (uint64_t *)strings->ends.data;
    size_t count = strings->count - strings->spooled_count;
    size_t first = strings->spooled_count > 0;
    if (!strings->spooled_count) {
        whole_file_create(&strings->spooled_text, strings->file->reader, strings->file->host);
        whole_file_create(&strings->spooled_ends, strings->file->reader, strings->file->host);
    }
    if (!whole_file_append(&strings->spooled_text,
                           (struct text){handler->text.data, handler->text_size}, err) ||
        !whole_file_append(&strings->spooled_ends,
                           text_between((char *)(ends + first), (char *)(ends + count + 1)), err))
        return false;
    ends[0] = ends[count];
    strings->spooled_count = strings->count;
    handler->text_start = handler->text_size = 0;
    return true;
}

static bool on_close(struct part_handler *handler, const char *name, struct error *err)
{
    struct shared_strings *strings = CONTAINER_OF(handler, struct shared_strings, handler);
    rich_text_see(&strings->rich, handler, name, false);
    if (strcmp(name, "si") != 0)
        return true;
    size_t place = ++strings->count - strings->spooled_count;
    size_t ends_size = (place + 1) * sizeof(uint64_t);
    if (!region_reserve(&strings->ends, ends_size, err))
        return false;
    part_unescape(handler);
    handler->text_start = handler->text_size;
    ((uint64_t *)strings->ends.data)[place] = strings->spooled_text.size + handler->text_size;
    return handler->text_size + ends_size <= strings->most_memory || move_to_spools(strings, err);
}

bool shared_strings_read(struct shared_strings *strings, struct archive_members *members,
                         const struct archive_member *part, uint64_t longest, struct error *err)
{
    uint64_t limit = memory_limit();
    uint64_t used = memory_used();
    *strings = (struct shared_strings){
        .handler = {.open = on_open, .close = on_close, .record_end = "si>", .most_text = longest},
        .file = members->file,
        .most_memory = limit > used ? (limit - used) / MEMORY_SHARE : 0,
    };
    return part_read(members, part, &strings->handler, err);
}

bool shared_strings_get(struct shared_strings *strings, uint64_t number, struct part_handler *row,
                        struct text *text, struct error *err)
{
    if (number >= strings->count)
        return part_damaged(err, "a cell refers to a text that it lacks");
    if (number >= strings->spooled_count) {
        const uint64_t *ends =
            (const uint64_t *)strings->ends.data + (number - strings->spooled_count);
        *text = (struct text){strings->handler.text.data + (ends[0] - strings->spooled_text.size),
                              ends[1] - ends[0]};
        return true;
    }
    uint64_t ends[2];
    if (!whole_file_read(&strings->spooled_ends, number * sizeof *ends, sizeof ends, ends, err))
        return false;
    *text = (struct text){NULL, ends[1] - ends[0]};
    return region_reserve(&row->text, row->text_start + text->size + 1, err) &&
           whole_file_read(&strings->spooled_text, ends[0], text->size,
                           row->text.data + row->text_start, err);
}

void shared_strings_free(struct shared_strings *strings)
{
    region_free(&strings->handler.text);
    region_free(&strings->ends);
    whole_file_close(&strings->spooled_text);
    whole_file_close(&strings->spooled_ends);
}
