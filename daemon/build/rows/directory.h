/*
 * Writes the sections that follow a layer's records (proto/image/rows/layout.h), for a build and
 * for a merge. Each is appended to `layer` at `*end`, which moves on, and is noted in the header.
 */
#pragma once

#include "daemon/build/rows/dictionary.h"

/* Fails if the index could not reach records that end there. */
bool section_check_records(size_t end, struct error *err);

/* `section` has its size, and gets its offset. Without `data` it is zeros. */
bool section_append(struct region *layer, size_t *end, struct row_section *section,
                    size_t alignment, const void *data, struct error *err);

/* For these two, the header has its counts of columns. */
bool section_write_dictionary(struct region *layer, size_t *end, struct row_header *header,
                              const struct dictionary_builder *dictionary, struct error *err);
bool section_write_names(struct region *layer, size_t *end, struct row_header *header,
                         struct text separator, const struct text *columns, struct error *err);

/* Its entry has the section's size. Without `data` it is zeros. */
struct listed_section {
    bool is_wanted;
    struct section_entry entry;
    const char *data;
};

/* The directory and the sections that it lists. It also sets the header's features. */
bool directory_write(struct region *layer, size_t *end, struct row_header *header,
                     const struct listed_section *sections, size_t count, struct error *err);
