/*
 * The key registry: every id that a table has ever had, with its integer key. It is an item file
 * in sort order, whose summary is the number of keys. A build meets its ids in the same order, so
 * it reads the old file and writes the next one in a single pass, with no index. New ids are
 * numbered in that order too, which depends on nothing but the ids.
 */
#pragma once

#include "daemon/build/segments/io/item_file.h"
#include "proto/image/segments/layout.h"

#define MAX_IDS ((uint64_t)1 << (8 * INTEGER_KEY_SIZE))

/* All zeros is a closed registry. */
struct key_registry {
    char *path;
    struct item_file old;
    const struct sort_item *upcoming; /* the first in `old` that is not in `next` yet, or NULL */
    struct output next;
    uint64_t key_count;
    bool changed;
};

enum registry_start {
    REGISTRY_IF_ANY,   /* continue the file if there is one */
    REGISTRY_EXPECTED, /* a missing file is an error */
    REGISTRY_AFRESH,   /* number from 0 and replace the file, unless a newer release wrote it */
};

/* It is to be closed in any case. */
bool key_registry_open(struct key_registry *registry, const struct workspace *workspace,
                       enum registry_start start, struct error *err);

/* Gives the id its old key, or the next free one. Ids come in sort order, each once. */
bool key_registry_assign(struct key_registry *registry, const struct sort_item *id, uint64_t *key,
                         struct error *err);

/* Makes the new keys durable. Until then nobody may see them. */
bool key_registry_commit(struct key_registry *registry, struct error *err);

void key_registry_close(struct key_registry *registry);
