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

/* All zeros is none. */
struct shared_strings {
    struct part_handler handler; /* its text is that of all strings */
    struct rich_text rich;
    struct region ends;
    size_t count;
    size_t mapped; /* an estimate, if they lie in files */
    const struct whole_file *file;
};

bool shared_strings_read(struct shared_strings *strings, struct archive_members *members,
                         const struct archive_member *part, uint64_t longest, struct error *err);

struct text shared_strings_get(struct shared_strings *strings, size_t number);

void shared_strings_free(struct shared_strings *strings);
