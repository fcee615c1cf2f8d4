#include "daemon/state/definitions.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/log.h"
#include "daemon/state/file_types.h"

#define DEFINITION "definition"
#define REVOKED "dropped"

struct definition *definition_create(struct text name, struct text json, struct error *err)
{
    struct definition *definition =
        allocate(sizeof *definition + name.size + 1 + json.size + 1, err);
    if (!definition)
        return NULL;
    memcpy(definition->name, name.data, name.size);
    definition->json.data = memcpy(definition->name + name.size + 1, json.data, json.size);
    definition->json.size = json.size;
    return definition;
}

bool definition_write(const struct definition *definition, const char *folder, struct error *err)
{
    if (!directory_create(folder, err))
        return false;
    unlink(IN_FOLDER(folder, REVOKED));
    struct buffer out = {0};
    checksummed_begin(&out, DEFINITION_FILE);
    pack_text(&out, text_of(definition->name));
    pack_text(&out, definition->json);
    return checksummed_write(&out, IN_FOLDER(folder, DEFINITION), err);
}

bool definition_revoke(const char *folder, struct error *err)
{
    const char *path = IN_FOLDER(folder, DEFINITION);
    if (rename(path, IN_FOLDER(folder, REVOKED)) == 0)
        return file_sync_parent(path, err);
    return errno == ENOENT ||
           error_set(err, ERROR_DISK, "cannot remove %s: %s", path, strerror(errno));
}

static bool finish_drop(const struct state_dir *state, const char *folder, struct error *err)
{
    return access(IN_FOLDER(folder, REVOKED), F_OK) != 0 || state_dir_discard(state, folder, err);
}

struct definitions_walk {
    struct definitions *list;
    const struct state_dir *state;
    bool lacked_memory;
};

static void read_definition(const char *folder, void *context)
{
    struct definitions_walk *reading = context;
    struct buffer bytes = {0};
    struct unpacker fields;
    struct error err;
    if (!finish_drop(reading->state, folder, &err))
        log_event(LEVEL_WARNING, NULL, "%s", err.message);
    enum stored stored =
        checksummed_read(IN_FOLDER(folder, DEFINITION), DEFINITION_FILE, &bytes, &fields, &err);
    if (stored == STORED_WHOLE) {
        struct text name = unpack_text(&fields);
        struct definition *definition = definition_create(name, unpack_text(&fields), &err);
        if (definition)
            LIST_INSERT_HEAD(reading->list, definition, link);
        reading->lacked_memory |= !definition;
    } else if (err.code == ERROR_OUT_OF_MEMORY) {
        reading->lacked_memory = true;
    } else if (stored != STORED_ABSENT) {
        log_event(LEVEL_ERROR, NULL, "a table defined over HTTP is not served: %s", err.message);
    }
    buffer_free(&bytes);
}

bool definitions_read(struct definitions *list, const struct state_dir *state, struct error *err)
{
    struct definitions_walk reading = {.list = list, .state = state};
    state_dir_visit(state, read_definition, &reading);
    return !reading.lacked_memory || error_no_memory(err);
}

struct definition *definitions_find(const struct definitions *list, struct text name)
{
    struct definition *definition = LIST_FIRST(list);
    while (definition && !text_is(name, definition->name))
        definition = LIST_NEXT(definition, link);
    return definition;
}

void definitions_forget(struct definitions *list, const char *name)
{
    struct definition *definition = definitions_find(list, text_of(name));
    if (definition)
        LIST_REMOVE(definition, link);
    free(definition);
}

void definitions_free(struct definitions *list)
{
    for (struct definition *definition = LIST_FIRST(list), *next; definition; definition = next) {
        next = LIST_NEXT(definition, link);
        free(definition);
    }
    LIST_INIT(list);
}
