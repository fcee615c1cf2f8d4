#include "daemon/state/definitions.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/log.h"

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

bool definition_exists(const char *folder)
{
    return access(IN_FOLDER(folder, DEFINITION), F_OK) == 0;
}

bool definition_revoke(const char *folder, struct error *err)
{
    const char *path = IN_FOLDER(folder, DEFINITION);
    if (rename(path, IN_FOLDER(folder, REVOKED)) == 0)
        return file_sync_parent(path, err);
    return errno == ENOENT ||
           error_set(err, ERROR_DISK, "cannot remove %s: %s", path, strerror(errno));
}

static struct definition *create_unreadable(const char *folder, const struct error *cause)
{
    struct buffer name = {0};
    state_dir_append_table_name(&name, folder);
    struct definition *definition =
        name.failed ? NULL : definition_create(buffer_text(&name), TEXT(""), &(struct error){0});
    if (definition)
        error_format(&definition->fault, ERROR_DISK, "%s; PUT it again, or DELETE it",
                     cause->message);
    buffer_free(&name);
    return definition;
}

/* False only without memory. */
static bool read_definition(struct definitions *list, const char *folder)
{
    struct buffer bytes = {0};
    struct unpacker fields;
    struct error err = {0};
    enum stored stored =
        checksummed_read(IN_FOLDER(folder, DEFINITION), DEFINITION_FILE, &bytes, &fields, &err);
    struct definition *definition = NULL;
    if (stored == STORED_WHOLE) {
        struct text name = unpack_text(&fields);
        definition = definition_create(name, unpack_text(&fields), &err);
    } else if (stored != STORED_ABSENT && err.code != ERROR_OUT_OF_MEMORY) {
        definition = create_unreadable(folder, &err);
    }
    if (definition)
        LIST_INSERT_HEAD(list, definition, link);
    buffer_free(&bytes);
    return definition || stored == STORED_ABSENT;
}

bool definitions_read(struct definitions *list, const struct state_dir *state, struct error *err)
{
    bool had_memory = true;
    struct state_dir_walk walk = {0};
    for (const char *folder; (folder = state_dir_next_folder(state, &walk));) {
        if (access(IN_FOLDER(folder, REVOKED), F_OK) == 0 && !state_dir_discard(state, folder, err))
            log_event(LEVEL_WARNING, NULL, "%s", err->message);
        had_memory &= read_definition(list, folder);
    }
    return had_memory || error_no_memory(err);
}

struct definition *definitions_find(const struct definitions *list, struct text name)
{
    struct definition *definition = LIST_FIRST(list);
    while (definition && !text_is(name, definition->name))
        definition = LIST_NEXT(definition, link);
    return definition;
}

void definition_forget(struct definition *definition)
{
    if (definition)
        LIST_REMOVE(definition, link);
    free(definition);
}
