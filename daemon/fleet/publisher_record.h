/* What a publisher remembers across restarts, in the file `publisher` in its table's folder. */
#pragma once

#include "proto/digest.h"
#include "proto/error.h"

struct publisher_record {
    struct digest id;  /* random; zeros if the table has never published */
    int64_t erased_at; /* when the table's history was last erased, or 0 */
    int64_t swept_at;  /* the `erased_at` up to which the place has been cleared */
};

bool publisher_record_read(const char *folder, struct publisher_record *record, struct error *err);
bool publisher_record_write(const char *folder, const struct publisher_record *record,
                            struct error *err);
