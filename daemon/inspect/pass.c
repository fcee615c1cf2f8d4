#include "daemon/inspect/pass.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/base/files.h"
#include "daemon/build/build.h"
#include "daemon/settings/table.h"

#define TABLE_NAME "inspected"

struct pass_observer {
    struct build_observer observer;
    struct pass *pass;
};

static bool lacks_key(const json_t *definition)
{
    return json_is_object(definition) && !json_object_get(definition, "key") &&
           !json_object_get(definition, "map") && !json_object_get(definition, "key_position");
}

struct table_settings *pass_settings(const struct inspection_request *request, json_t *definition,
                                     bool any_key, struct error *err)
{
    const struct config *config = (const struct config *)request->settings;
    struct table_settings *settings =
        table_settings_read(config, TABLE_NAME, definition, request->confined, err);
    if (!settings && any_key && err->code == ERROR_BAD_CONFIG && lacks_key(definition)) {
        json_t *keyed = json_copy(definition);
        if (json_object_set_new(keyed, "key", json_string(PAIR_KEY_COLUMN)) == 0)
            settings = table_settings_read(config, TABLE_NAME, keyed, request->confined, err);
        json_decref(keyed);
    }
    static const char prefix[] = "table \"" TABLE_NAME "\": ";
    if (!settings && text_starts_with(text_of(err->message), prefix))
        error_format(err, err->code, "%s", err->message + strlen(prefix));
    return settings;
}

static void see_reader(struct build_observer *observer, const struct reader *reader)
{
    struct pass *pass = CONTAINER_OF(observer, struct pass_observer, observer)->pass;
    struct reader_findings findings = reader_findings(reader);
    pass->format = findings.format;
    pass->needs_key = findings.needs_key;
    buffer_clear(&pass->delimiter);
    buffer_append_string(&pass->delimiter, findings.delimiter ?: "");
    buffer_clear(&pass->names);
    buffer_append_text(&pass->names, findings.columns);
    pass->skipped.bad = reader_bad_rows(reader);
}

char *scratch_folder_create(struct error *err)
{
    const char *parent = getenv("TMPDIR") ?: "/tmp";
    char *folder = path_join(parent, "lookupd-inspect-XXXXXX");
    if (!folder)
        (void)error_no_memory(err);
    else if (mkdtemp(folder))
        return folder;
    else
        error_format(err, ERROR_DISK, "cannot create a folder in %s: %s; set TMPDIR", parent,
                     strerror(errno));
    free(folder);
    return NULL;
}

static void build(struct pass *pass, struct build_request *request)
{
    struct built built = {0};
    enum fetch_result result = build_run(request, &built, &pass->failure);
    if (result == FETCH_WAITING)
        error_format(&pass->failure, ERROR_SOURCE_CHANGED, "%s", built.fetch.waiting);
    pass->done = result == FETCH_DONE;
    pass->files = request->progress->files;
    if (pass->done && built.stack.image) {
        pass->skipped = built.skipped;
        pass->keys = built.stack.image->rows;
        pass->table_size = stack_size(&built.stack);
    }
    built_free(&built);
}

void pass_run(struct pass *pass, const struct inspection_request *request,
              const struct table_settings *settings, struct survey *survey)
{
    pass_free(pass);
    bool needs_folder = !survey && settings->residence == RESIDENCE_DISK;
    char *folder = needs_folder ? scratch_folder_create(&pass->failure) : NULL;
    if (needs_folder && !folder)
        return;
    /* Nothing is served, so files that were just written need not stand still first. */
    struct source_options source = settings->source;
    source.settle_ms = 0;
    struct pass_observer observer = {{survey ? &survey->sink : NULL, see_reader}, pass};
    struct build_request build_request = {
        .settings = settings,
        .source = source_open(&source, &pass->failure),
        .progress = &(struct build_progress){0},
        .fetch = {.cancelled = request->cancelled, .urgent = true},
        .observer = &observer.observer,
        .folder = folder,
    };
    if (build_request.source)
        build(pass, &build_request);
    source_close(build_request.source);
    if (folder)
        directory_remove(folder, &(struct error){0});
    free(folder);
    if (pass->delimiter.failed || pass->names.failed)
        pass->done = pass->needs_key = error_no_memory(&pass->failure);
}

void pass_free(struct pass *pass)
{
    buffer_free(&pass->delimiter);
    buffer_free(&pass->names);
    *pass = (struct pass){0};
}
