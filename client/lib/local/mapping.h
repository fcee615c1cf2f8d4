/* What the daemon has shared, mapped once for the whole process. All of it is under the lock of
 * views.c. A child of fork() does not inherit the pages. */
#pragma once

#include <sys/queue.h>
#include <sys/types.h>

#include "proto/share/protocol.h"

struct mapping {
    struct image_bytes bytes;
    size_t size; /* with the checksums */
    dev_t device;
    ino_t inode;
    size_t references;
    LIST_ENTRY(mapping) link;
};

/* The descriptor stays the caller's. NULL if it cannot be mapped. */
struct mapping *mapping_open(int fd, const struct share_layer *layer);

/* Takes NULL. */
void mapping_release(struct mapping *mapping);

/* In a child of fork(), before the releases: other things may lie at those addresses by now. */
void mappings_forget_pages(void);

/* Needs no lock. Marks a file as damaged if it has been cut, since reading past its end would
 * raise SIGBUS. */
void mapping_check_length(struct mapping *mapping);

static inline const struct share_page *mapping_page(const struct mapping *mapping)
{
    return (const struct share_page *)mapping->bytes.text.data;
}
