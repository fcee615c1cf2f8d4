/* The tables by name, with the config that they belong to. Immutable once it is published. */
#pragma once

#include "daemon/catalog/entry.h"

/* Entry and settings are held. */
struct member {
    struct text name;
    struct table *entry;
    struct table_settings *settings;
    bool defined_over_http;
};

struct roster {
    atomic_size_t holders;
    struct settings *settings;
    size_t count;
    struct member members[]; /* in name order */
};

/* One reference, and room for `capacity` members. */
struct roster *roster_create(struct settings *settings, size_t capacity, struct error *err);

/* The roster has room, and no member of this name. */
void roster_add(struct roster *roster, struct table *entry, struct table_settings *settings,
                bool defined_over_http);

/* Takes NULL for the roster. */
const struct member *roster_find(const struct roster *roster, struct text name);

/* Never on an event loop. Takes NULL. */
void roster_release(struct roster *roster);
