/*
 * Every id that a table has ever had, with its integer key: a sealed file of records in order,
 * whose summary is the number of keys. A build meets its ids in the same order, so it reads the
 * old file and writes the next one in a single pass, with no index. New ids are numbered in that
 * order too, which depends on nothing but the ids.
 */
#pragma once

#include "daemon/build/segments/io/item_file.h"

enum { KEY_SIZE = 5 };
#define MAX_IDS ((uint64_t)1 << (8 * KEY_SIZE))

/* All zeros is a closed registry. */
struct registry {
    char *path;
    struct sealed_reader old;
    const struct sort_item *upcoming; /* in `old`, or NULL */
    struct sealed_writer next;
    uint64_t key_count;
    bool changed;
};

enum registry_start { REGISTRY_IF_ANY, REGISTRY_EXPECTED, REGISTRY_AFRESH };

/* It is to be closed in any case. */
bool registry_open(struct registry *registry, const struct workspace *workspace,
                   enum registry_start start, struct error *err);

/* Ids come in record order, each once. */
bool registry_key(struct registry *registry, const struct sort_item *id, uint64_t *key,
                  struct error *err);

/* Makes the new keys durable. Until then nobody may see them. */
bool registry_commit(struct registry *registry, struct error *err);

void registry_close(struct registry *registry);
