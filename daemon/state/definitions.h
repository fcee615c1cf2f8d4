/* The settings of tables defined over HTTP, as they were sent, each in FOLDER/definition.
 * The catalog owns the list, and calls these under its `editing` lock. */
#pragma once

#include <sys/queue.h>

#include "daemon/state/state_dir.h"

struct definition {
    LIST_ENTRY(definition) link;
    struct text json;   /* empty if its file cannot be read */
    struct error fault; /* why its table was not served, the last time that it was not */
    char name[];
};

LIST_HEAD(definitions, definition);

/* To be freed with free(). */
struct definition *definition_create(struct text name, struct text json, struct error *err);

bool definition_write(const struct definition *definition, const char *folder, struct error *err);

bool definition_exists(const char *folder);

/* Durably marks the table as dropped. If its folder is still there at start, it is removed. */
bool definition_revoke(const char *folder, struct error *err);

/* One that cannot be read is listed too, with its fault. Fails only without memory. */
bool definitions_read(struct definitions *list, const struct state_dir *state, struct error *err);

struct definition *definitions_find(const struct definitions *list, struct text name);

/* Takes it off its list and frees it. Takes NULL. */
void definition_forget(struct definition *definition);
