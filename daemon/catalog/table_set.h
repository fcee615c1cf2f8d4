/* The tables by name, with the config that they belong to. Immutable once it is published,
 * so event loops read it without a lock. */
#pragma once

#include "daemon/catalog/table.h"

/* It holds a reference to the table and to the settings. */
struct table_member {
    struct text name;
    struct table *table;
    struct table_settings *settings;
    bool defined_over_http;
};

struct table_set {
    atomic_size_t references;
    struct settings *settings;
    size_t count;
    struct table_member members[]; /* in name order */
};

/* One reference, and room for `capacity` members. */
struct table_set *table_set_create(struct settings *settings, size_t capacity, struct error *err);

/* The set has room, and no member of this name. */
void table_set_add(struct table_set *set, struct table *table, struct table_settings *settings,
                   bool defined_over_http);

/* Takes NULL for the set. */
const struct table_member *table_set_find(const struct table_set *set, struct text name);

/* Never on an event loop. Takes NULL. */
void table_set_release(struct table_set *set);
