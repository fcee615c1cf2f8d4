/* Reads a column chunk's pages: the header, the checksum and the compression. */
#pragma once

#include "daemon/reader/parquet/footer.h"

enum page_kind { PAGE_DATA, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_2 };

/* What the columns of a file share. All zeros but for `file`, and to be freed. */
struct page_source {
    struct whole_file *file;
    struct region stored;
    struct ZSTD_DCtx_s *zstd;
};

struct page_header {
    int64_t kind;
    uint32_t entries;
    int64_t encoding;
    int64_t level_encodings[2]; /* PAGE_DATA: of repetition and of definition levels */
    uint32_t level_sizes[2];    /* PAGE_DATA_2: likewise */

    uint32_t size;
    uint32_t stored_size;
    bool is_compressed;
    bool has_checksum;
    uint32_t checksum;
};

/* Moves the place's offset past the header. */
bool page_read_header(struct page_source *source, struct chunk_place *place,
                      struct page_header *header, struct error *err);

/* Fills `out` with the page's `size` bytes and PAGE_PADDING more, and moves the offset past it. */
bool page_read_body(struct page_source *source, struct chunk_place *place,
                    const struct page_header *header, struct region *out, struct error *err);

void page_source_free(struct page_source *source);
