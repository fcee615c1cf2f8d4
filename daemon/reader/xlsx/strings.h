/* The texts that a workbook's cells refer to by number. */
#pragma once

#include "daemon/reader/xlsx/part.h"

/* A string is made of runs, each a `t` element. Those in `rPh` only tell how it is pronounced. */
struct rich_text {
    bool is_phonetic;
};

static inline void rich_text_see(struct rich_text *rich, struct part_handler *handler,
                                 const char *name, bool opens)
{
    if (name[0] == 't' && !name[1])
        handler->collects = opens && !rich->is_phonetic;
    else if (strcmp(name, "rPh") == 0)
        rich->is_phonetic = opens;
}

/*
 * All zeros is none. The latest strings are in memory, and earlier ones have moved to the spools if
 * there were too many. Each is known by where it ends in the text of all.
 */
struct shared_strings {
    struct part_handler handler;
    struct rich_text rich;
    const struct whole_file *file;
    uint64_t most_memory;
    size_t count;
    size_t spooled_count;
    struct region ends; /* after the end of the last spooled string */
    struct whole_file spooled_text;
    struct whole_file spooled_ends;
};

bool shared_strings_read(struct shared_strings *strings, struct archive_members *members,
                         const struct archive_member *part, uint64_t longest, struct error *err);

/* A spooled string is put at the `text_start` of `row`, and then has NULL for its `data`. */
bool shared_strings_get(struct shared_strings *strings, uint64_t number, struct part_handler *row,
                        struct text *text, struct error *err);

void shared_strings_free(struct shared_strings *strings);
