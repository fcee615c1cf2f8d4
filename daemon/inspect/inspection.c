#include "daemon/inspect/inspection.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/build/build.h"

/* One pass over the file. */
struct inspection_pass {
    struct build_observer observer;
    struct inspection *inspection;
    struct buffer *names;
};

static void see_reader(struct build_observer *observer, const struct reader *reader)
{
    struct inspection_pass *pass = CONTAINER_OF(observer, struct inspection_pass, observer);
    struct inspection *inspection = pass->inspection;
    struct reader_findings findings = reader_findings(reader);
    inspection->format = findings.format;
    inspection->bad_rows = reader_bad_rows(reader);
    inspection->has_rows |= findings.needs_key;
    if (findings.delimiter)
        error_quote(inspection->delimiter, text_of(findings.delimiter));
    if (findings.needs_key && pass->names)
        buffer_append_text(pass->names, findings.columns);
}

/* The absolute path, to be freed. In a config, a relative one would start at the config file. */
static char *locate_file(const char *path, struct error *err)
{
    struct stat status;
    char *folder = NULL;
    char *located = NULL;
    if (stat(path, &status) != 0 || (path[0] != '/' && !(folder = getcwd(NULL, 0))))
        error_format(err, ERROR_SOURCE_MISSING, "%s: %s%s", path, strerror(errno),
                     strstr(path, "://") ? "; download it and inspect the copy" : "");
    else if (!S_ISREG(status.st_mode))
        error_format(err, ERROR_BAD_DATA, "%s: this is a folder or a pipe; name one regular file",
                     path);
    else if (!(located = folder ? path_join(folder, path) : strdup(path)))
        (void)error_no_memory(err);
    free(folder);
    return located;
}

/*
 * Runs the daemon's own build, into `sink` or else into an image. If the file needs a key, `names`
 * gets the names of its columns, each ending in NUL.
 */
static bool read_into(struct inspection *inspection, struct row_sink *sink, struct name_list key,
                      struct buffer *names, struct error *err)
{
    struct table_settings settings = {
        .source.url = inspection->full_path,
        .read = inspection->options,
        .rules = inspection->rules,
        .limits = DEFAULT_LIMITS,
    };
    settings.read.key = key;
    struct inspection_pass pass = {{sink, see_reader}, inspection, names};
    struct build_request request = {
        .settings = &settings,
        .source = source_open(&settings.source, err),
        .progress = &(struct build_progress){0},
        .observer = &pass.observer,
    };
    struct built built = {0};
    enum fetch_result result = request.source ? build_run(&request, &built, err) : FETCH_FAILED;
    if (result == FETCH_WAITING)
        error_format(err, ERROR_SOURCE_CHANGED, "%s", built.fetch.waiting);
    inspection->table_size = stack_size(&built.stack);
    built_free(&built);
    source_close(request.source);
    return result == FETCH_DONE;
}

static unsigned key_likeness(const struct survey *survey, size_t column)
{
    static const char *const endings[] = {"id", "key", "code", "sku"};
    struct text name = text_trim(text_of(survey->columns[column].name));
    if (!name.size || !survey_could_be_key(survey, column))
        return 0;
    unsigned likeness = survey->columns[column].filled == survey->rows ? 3 : 1;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size >= size && strncasecmp(name.data + name.size - size, endings[i], size) == 0)
            return likeness + 1;
    }
    return likeness;
}

static bool propose_one_column(struct inspection *inspection)
{
    const struct survey *survey = &inspection->survey;
    unsigned best = 0;
    for (size_t i = 0; i < survey->column_count; i++) {
        if (key_likeness(survey, i) > best) {
            best = key_likeness(survey, i);
            inspection->key[0] = survey->columns[i].name;
        }
    }
    return best > 0;
}

static void propose_two_columns(struct inspection *inspection)
{
    const struct survey *survey = &inspection->survey;
    for (size_t second = 1; second < survey->column_count && second < PAIRED_COLUMNS; second++) {
        for (size_t first = 0; first < second; first++) {
            /* A key of every column would leave nothing to look up. */
            if (survey->column_count > 2 && survey_could_be_key_pair(survey, first, second)) {
                inspection->key[0] = survey->columns[first].name;
                inspection->key[1] = survey->columns[second].name;
                inspection->rules.key.count = 2;
                return;
            }
        }
    }
    inspection->key[0] = survey->columns[0].name;
    inspection->rules.on_duplicate = DUPLICATE_COLLECT;
}

static void propose_value(struct inspection *inspection)
{
    const struct survey *survey = &inspection->survey;
    if (survey->column_count != inspection->rules.key.count + 1)
        return;
    for (size_t i = 0; i < survey->column_count; i++) {
        const char *name = survey->columns[i].name;
        if (*name && name != inspection->key[0] && name != inspection->key[1])
            inspection->rules.value = name;
    }
}

/* A key of all the names finds the very header that the reader guessed. JSON needs just any. */
static bool survey_rows(struct inspection *inspection, struct text names, struct error *err)
{
    const char **key = calloc(names.size + 1, sizeof *key);
    if (!key)
        return error_no_memory(err);
    size_t count = 0;
    key[0] = PAIR_KEY_COLUMN;
    for (struct text name; names.size && text_split(&names, '\0', &name);)
        key[count++] = name.data;
    struct name_list all = {key, count ? count : 1};

    struct survey *survey = &inspection->survey;
    survey_free(survey);
    survey_init(survey);
    bool done = read_into(inspection, &survey->sink, all, NULL, err);
    if (done && survey->column_count && !propose_one_column(inspection)) {
        survey->of_pairs = true;
        done = read_into(inspection, &survey->sink, all, NULL, err);
        propose_two_columns(inspection);
    }
    free((void *)key);
    propose_value(inspection);
    return done;
}

static void try_loading(struct inspection *inspection)
{
    struct name_list key = {inspection->key,
                            inspection->has_rows ? inspection->rules.key.count : 0};
    inspection->options.value = inspection->has_rows ? inspection->rules.value : NULL;
    if (read_into(inspection, NULL, key, NULL, &inspection->trial))
        inspection->trial.code = ERROR_NONE;
}

bool inspection_run(struct inspection *inspection, struct error *err)
{
    if (!(inspection->full_path = locate_file(inspection->path, err)))
        return false;
    struct buffer names = {0};
    inspection->rules = (struct row_rules){.key = {inspection->key, 1}, .key_separator = "-"};
    survey_init(&inspection->survey);
    bool done = read_into(inspection, &inspection->survey.sink, (struct name_list){0}, &names, err);
    if (inspection->has_rows) {
        done = (!names.failed || error_no_memory(err)) &&
               survey_rows(inspection, buffer_text(&names), err);
    } else {
        inspection->key[0] = PAIR_KEY_COLUMN;
        inspection->rules.value = PAIR_VALUE_COLUMN;
    }
    buffer_free(&names);
    if (!done)
        return false;
    if (!inspection->survey.rows || !inspection->survey.column_count)
        return error_set(err, ERROR_BAD_DATA, "%s holds no rows", inspection->path);
    try_loading(inspection);
    return true;
}
