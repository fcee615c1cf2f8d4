/*
 * A reader finds its rows by the key, so without one the first pass is refused, and tells the names
 * that the file seems to have. With those for a key, a second pass surveys the columns. The
 * settings that follow from the survey are then loaded on trial. Whatever the user has set stays.
 */
#include "daemon/inspect/inspection.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/inspect/likeness.h"
#include "daemon/inspect/pass.h"
#include "daemon/inspect/proposal.h"
#include "daemon/reader/input.h"
#include "daemon/settings/known.h"
#include "daemon/source/scheme.h"
#include "proto/image/match/point.h"

struct inspection {
    const struct inspection_request *request;
    json_t *proposed;
    json_t *notes;
    bool out_of_memory;

    struct pass probe; /* the last without a key; `names` point into it */
    struct name_list names;
    struct name_list survey_key; /* with which the survey has found the rows */
    struct pass reading;
    struct survey survey;
    bool has_pairs; /* the source is one object of key to value */
    bool guesses_matching;
    struct pass trial;
};

static bool is_set(const struct inspection *inspection, const char *setting)
{
    return json_object_get(inspection->proposed, setting);
}

/* Takes the reference to `value`. */
static void propose(struct inspection *inspection, const char *setting, json_t *value)
{
    inspection->out_of_memory |= json_object_set_new(inspection->proposed, setting, value) != 0;
}

static void append(struct inspection *inspection, json_t *array, json_t *value)
{
    inspection->out_of_memory |= json_array_append_new(array, value) != 0;
}

#define note(inspection, ...) append(inspection, (inspection)->notes, json_sprintf(__VA_ARGS__))

/* Reads every column, with this in place of `key`. `rows_at` likewise, unless it is NULL. */
static bool read_with(struct inspection *inspection, struct pass *pass, struct name_list key,
                      const char *rows_at)
{
    pass_free(pass);
    struct table_settings *settings =
        pass_settings(inspection->request, inspection->proposed, true, &pass->failure);
    if (!settings)
        return false;
    struct table_settings varied = *settings;
    bool is_given = key.count && !inspection->names.names;
    if (!varied.read.key_position)
        varied.read.key = key;
    if (!varied.read.value_position && !is_given)
        varied.read.value = NULL;
    varied.read.rows_at = rows_at ?: varied.read.rows_at;
    varied.residence = RESIDENCE_MEMORY;
    pass_run(pass, inspection->request, &varied, &inspection->survey);
    table_settings_release(settings);
    return pass->done;
}

static bool survey_with(struct inspection *inspection, struct name_list key)
{
    survey_restart(&inspection->survey);
    inspection->survey_key = key;
    return read_with(inspection, &inspection->reading, key, NULL);
}

/* False unless the reader has asked for a key; then `names` are what it has told. */
static bool probe(struct inspection *inspection, const char *rows_at)
{
    struct pass *pass = &inspection->probe;
    free((void *)inspection->names.names);
    inspection->names = inspection->survey_key = (struct name_list){0};
    read_with(inspection, pass, (struct name_list){0}, rows_at);
    if (!pass->needs_key)
        return false;
    /* Room for the list twice: the second one is without the empty names. */
    const char **names = calloc(2 * pass->names.size + 1, sizeof *names);
    inspection->out_of_memory |= !names;
    inspection->names.names = names;
    struct text rest = buffer_text(&pass->names);
    for (struct text name; names && rest.size && text_split(&rest, '\0', &name);)
        names[inspection->names.count++] = name.data;
    return names;
}

static bool has_format(const struct pass *pass, const char *format)
{
    return pass->format && strcmp(pass->format, format) == 0;
}

/* A key of all the names finds the very header that the reader guessed. JSON needs just any. */
static bool survey_by_names(struct inspection *inspection)
{
    const char **named = (const char **)inspection->names.names + inspection->names.count;
    size_t count = 0;
    for (size_t i = 0; i < inspection->names.count; i++)
        if (*inspection->names.names[i])
            named[count++] = inspection->names.names[i];
    if (!count)
        named[count++] = PAIR_KEY_COLUMN;
    if (survey_with(inspection, (struct name_list){named, count}))
        return true;
    /* The files of a folder need not all have the same columns. */
    return count > 1 && inspection->reading.files > 1 &&
           inspection->reading.failure.code == ERROR_BAD_DATA &&
           survey_with(inspection, (struct name_list){named, 1});
}

static void propose_header(struct inspection *inspection)
{
    size_t width = inspection->names.count;
    json_t *header = json_array();
    for (size_t i = 0; i < width; i++)
        append(inspection, header,
               width == 2 ? json_string(i ? PAIR_VALUE_COLUMN : PAIR_KEY_COLUMN)
                          : json_sprintf("column%zu", i + 1));
    propose(inspection, "header", header);
    note(inspection,
         "The first row looks like data, so `header` names the columns. Give them better "
         "names, or remove it if that row is the header.");
}

static bool lacks_header(const struct inspection *inspection)
{
    const struct pass *probe = &inspection->probe;
    return (probe->delimiter.size || has_format(probe, "xlsx")) && !is_set(inspection, "header") &&
           header_is_data(&inspection->survey, inspection->names);
}

/* An object of key to value may be a document with its rows inside, unless its values are alike. */
static bool may_be_document(const struct inspection *inspection)
{
    const struct survey *survey = &inspection->survey;
    const struct column_survey *values = survey_column(survey, TEXT(PAIR_VALUE_COLUMN));
    if (!has_format(&inspection->probe, "json") || is_set(inspection, "map") ||
        is_set(inspection, "rows_at"))
        return false;
    if (!inspection->probe.done)
        return inspection->probe.failure.code == ERROR_TOO_LARGE;
    return values && values->holds & (HOLDS_ARRAYS | HOLDS_OBJECTS) &&
           (survey->rows < 3 || (values->holds != HOLDS_ARRAYS && values->holds != HOLDS_OBJECTS));
}

static bool propose_rows_at(struct inspection *inspection)
{
    if (!probe(inspection, "") || !inspection->names.count)
        return false;
    char arrays[NAME_LIST_SIZE];
    propose(inspection, "rows_at", json_string(inspection->names.names[0]));
    if (inspection->names.count > 1)
        note(inspection, "`rows_at` names the longest of the document's arrays: %s.",
             names_listed(&inspection->probe.names, arrays));
    return true;
}

static bool probe_afresh(struct inspection *inspection)
{
    survey_restart(&inspection->survey);
    return probe(inspection, NULL);
}

/* Surveys the rows without the help of a key. */
static bool discover(struct inspection *inspection)
{
    inspection->has_pairs = false;
    bool has_rows = probe_afresh(inspection);
    if (!has_rows && may_be_document(inspection)) {
        propose_rows_at(inspection);
        has_rows = probe_afresh(inspection);
    }
    if (!has_rows) {
        pass_free(&inspection->reading);
        inspection->reading = inspection->probe;
        inspection->probe = (struct pass){0};
        inspection->has_pairs = has_format(&inspection->reading, "json") ||
                                has_format(&inspection->reading, "json_pairs");
        return inspection->reading.done;
    }
    bool done = survey_by_names(inspection);
    if (!lacks_header(inspection))
        return done;
    propose_header(inspection);
    return probe_afresh(inspection) && survey_by_names(inspection);
}

static bool is_about_data(const struct error *failure)
{
    return failure->code == ERROR_BAD_DATA || failure->code == ERROR_BAD_ROW;
}

static bool has_key(const struct survey *survey, struct name_list key)
{
    for (size_t i = 0; i < key.count; i++)
        if (!survey_column(survey, text_of(key.names[i])))
            return false;
    return true;
}

/* With a key that is wrong, the columns are found without it. */
static bool survey_source(struct inspection *inspection, const struct table_settings *given)
{
    struct name_list key = given->read.key;
    bool is_stream = scheme_of_url(given->source.url)->is_stream;
    if (!is_set(inspection, "key") && !is_set(inspection, "key_position") && !is_stream)
        return discover(inspection);
    bool done = survey_with(inspection, key);
    struct error failure = inspection->reading.failure;
    if (is_stream || has_key(&inspection->survey, key) ||
        (done ? !inspection->survey.rows : !is_about_data(&failure)))
        return done;
    if (discover(inspection))
        return true;
    if (!done && !inspection->names.names)
        inspection->reading.failure = failure;
    return false;
}

static bool names_setting(const struct error *failure, const char *setting)
{
    char quoted[64];
    snprintf(quoted, sizeof quoted, "`%s`", setting);
    return strstr(failure->message, quoted);
}

/* Where the reader is in doubt, the likelier answer is tried, and the user is told of it. */
static void survey_with_guesses(struct inspection *inspection, const struct table_settings *given)
{
    static const struct string_pair guesses[] = {{"comment", "#"}, {"escape", "backslash"}};
    bool done = survey_source(inspection, given);
    for (const struct string_pair *guess = guesses; !done && guess < guesses + COUNT_OF(guesses);
         guess++) {
        struct error doubt = inspection->reading.failure;
        if (!is_about_data(&doubt) || !names_setting(&doubt, guess->name) ||
            is_set(inspection, guess->name))
            continue;
        propose(inspection, guess->name, json_string(guess->value));
        done = survey_source(inspection, given);
        if (done || strcmp(doubt.message, inspection->reading.failure.message) != 0)
            note(inspection, "`%s` is a guess. Without it: %s", guess->name, doubt.message);
        else
            json_object_del(inspection->proposed, guess->name);
    }
}

static void propose_key(struct inspection *inspection)
{
    struct survey *survey = &inspection->survey;
    const struct column_survey *key[2] = {likeliest_key(survey)};
    /* A key of every column would leave nothing to look up. */
    if (!key[0] && survey->column_count > 2) {
        struct pass again = {0};
        survey->of_pairs = true;
        bool paired = read_with(inspection, &again, inspection->survey_key, NULL) &&
                      likeliest_key_pair(survey, key);
        pass_free(&again);
        if (paired) {
            propose(inspection, "key", json_pack("[ss]", key[0]->name, key[1]->name));
            return;
        }
    }
    propose(inspection, "key", json_string(key[0] ? key[0]->name : survey->columns[0].name));
    if (!key[0] && !is_set(inspection, "on_duplicate"))
        propose(inspection, "on_duplicate", json_string("collect"));
}

static bool is_in_key(const struct column_survey *column, struct name_list key)
{
    for (size_t i = 0; i < key.count; i++)
        if (name_matches_loosely(text_of(column->name), text_of(key.names[i])))
            return true;
    return false;
}

/* `value` and `key_type`, which follow from the key. */
static void propose_by_key(struct inspection *inspection, struct name_list key)
{
    const struct survey *survey = &inspection->survey;
    const struct column_survey *other = NULL;
    const struct column_survey *pointed = NULL;
    bool integers = true;
    for (const struct column_survey *column = survey->columns;
         column < survey->columns + survey->column_count; column++) {
        if (!is_in_key(column, key)) {
            other = column;
            continue;
        }
        integers &= !column->has_non_integers;
        pointed = column->has_pointed_integers ? column : pointed;
    }
    if (!has_key(survey, key))
        return;
    if (other && *other->name && survey->column_count == key.count + 1 &&
        !is_set(inspection, "value") && !is_set(inspection, "columns") &&
        !is_set(inspection, "delete_when"))
        propose(inspection, "value", json_string(other->name));
    if (integers && pointed && !is_set(inspection, "key_type") && !is_set(inspection, "range")) {
        propose(inspection, "key_type", json_string("integer"));
        note(inspection,
             "%s has whole numbers with a decimal point. With `key_type`, 101 finds 101.0.",
             QUOTED(text_of(pointed->name)));
    }
}

static void propose_range(struct inspection *inspection, const struct table_settings *given)
{
    const struct survey *survey = &inspection->survey;
    struct name_list key = given->read.key;
    bool has_key = is_set(inspection, "key");
    struct likely_range range;
    if (is_set(inspection, "range") || is_set(inspection, "key_position") ||
        is_set(inspection, "on_duplicate") || (has_key && key.count != 1) ||
        !likeliest_range(survey, has_key ? survey_column(survey, text_of(key.names[0])) : NULL,
                         &range))
        return;
    inspection->guesses_matching = true;
    if (range.key && !has_key)
        propose(inspection, "key", json_string(range.key->name));
    propose(inspection, "range",
            json_pack("{ss ss* ss}", "from", range.from->name, "to",
                      range.to ? range.to->name : NULL, "type", point_type_name(range.type)));
    note(inspection, "With `range`, a row answers from its %s %s. Ask for %s.",
         QUOTED(text_of(range.from->name)), range.to ? "to its end, which counts" : "on",
         range.key ? "a key, and give the point as `at`" : "a point as the key");
}

static void propose_reach(struct inspection *inspection, const struct row_rules *rules)
{
    const struct column_survey *key =
        survey_column(&inspection->survey, text_of(rules->key.names[0]));
    if (!key || is_set(inspection, "key_type") ||
        rules->key.count != row_rules_matching(rules).range_parts + 1 ||
        !(holds_networks(key) || holds_wildcards(key)))
        return;
    inspection->guesses_matching = true;
    propose(inspection, "key_type", json_string(holds_networks(key) ? "ip" : "domain"));
    note(inspection, "With `key_type`, each of %s answers for the %s.", QUOTED(text_of(key->name)),
         holds_networks(key) ? "addresses in it" : "hosts below it");
}

static void propose_rules(struct inspection *inspection, const struct table_settings *given,
                          bool with_matching)
{
    if (with_matching)
        propose_range(inspection, given);
    if (!is_set(inspection, "key") && !is_set(inspection, "key_position") &&
        !is_set(inspection, "range"))
        propose_key(inspection);
    struct table_settings *settings =
        pass_settings(inspection->request, inspection->proposed, false, &(struct error){0});
    if (settings && with_matching)
        propose_reach(inspection, &settings->rules);
    if (settings && !settings->read.value_position)
        propose_by_key(inspection, settings->read.key);
    table_settings_release(settings);
}

static void load_on_trial(struct inspection *inspection)
{
    struct pass *trial = &inspection->trial;
    struct table_settings *settings =
        pass_settings(inspection->request, inspection->proposed, false, &trial->failure);
    if (settings)
        pass_run(trial, inspection->request, settings, NULL);
    if (settings && trial->done && trial->keys < settings->min_rows)
        trial->done =
            error_set(&trial->failure, ERROR_BAD_DATA,
                      "the table would have %" PRIu64 " rows, fewer than `min_rows`", trial->keys);
    table_settings_release(settings);
}

/* Columns that only look like a range or like networks must not keep the table from loading. */
static void propose_and_load(struct inspection *inspection, const struct table_settings *given)
{
    json_t *plain = json_copy(inspection->proposed);
    size_t notes = json_array_size(inspection->notes);
    inspection->out_of_memory |= !plain;
    propose_rules(inspection, given, true);
    if (inspection->reading.done)
        load_on_trial(inspection);
    struct error failure = inspection->trial.failure;
    if (plain && inspection->guesses_matching && inspection->reading.done &&
        !inspection->trial.done &&
        (failure.code == ERROR_DUPLICATE_KEY || is_about_data(&failure))) {
        json_decref(inspection->proposed);
        inspection->proposed = json_incref(plain);
        while (json_array_remove(inspection->notes, notes) == 0)
            ;
        note(inspection, "Keys match only themselves here, since `range` or `key_type` fails: %s",
             failure.message);
        propose_rules(inspection, given, false);
        pass_free(&inspection->trial);
        load_on_trial(inspection);
    }
    json_decref(plain);
}

static void inspect(struct inspection *inspection, const struct table_settings *given)
{
    const struct source_scheme *scheme = scheme_of_url(given->source.url);
    if (given->kind != KIND_ROWS) {
        load_on_trial(inspection);
        return;
    }
    survey_with_guesses(inspection, given);
    bool has_rows = inspection->survey.rows && inspection->survey.column_count;
    if (inspection->reading.done && !has_rows)
        inspection->reading.done =
            error_set(&inspection->reading.failure, ERROR_BAD_DATA, "the source holds no rows");
    if (has_rows && !inspection->has_pairs && !scheme->is_stream)
        propose_and_load(inspection, given);
    else if (inspection->reading.done)
        load_on_trial(inspection);
    if (!inspection->reading.done)
        inspection->trial.failure = inspection->reading.failure;
}

static json_t *problem_of(struct inspection *inspection, const struct error *failure)
{
    json_t *named = json_array();
    for (const struct config_field *field = table_fields; field->name; field++)
        if (names_setting(failure, field->name))
            append(inspection, named, json_string(field->name));
    return json_pack("{ss ss so}", "code", error_name(failure->code), "message", failure->message,
                     "settings", named);
}

static json_t *table_of(const struct pass *trial)
{
    struct skipped skipped = trial->skipped;
    return json_pack("{sI sI s{sI sI sI sI}}", "rows", (json_int_t)trial->keys, "bytes",
                     (json_int_t)trial->table_size, "skipped", "without_key",
                     (json_int_t)skipped.without_key, "bad", (json_int_t)skipped.bad, "duplicates",
                     (json_int_t)skipped.duplicates, "not_data", (json_int_t)skipped.not_data);
}

static json_t *findings_of(struct inspection *inspection)
{
    const struct pass *trial = &inspection->trial;
    const struct pass *reading =
        inspection->reading.files || !trial->files ? &inspection->reading : trial;
    struct text delimiter = buffer_text(&reading->delimiter);
    return json_pack(
        "{ss? so sb sI sb sI sI so so sO sO so so}", "format", reading->format, "delimiter",
        delimiter.size ? json_stringn(delimiter.data, delimiter.size) : json_null(), "key_to_value",
        inspection->has_pairs, "files", (json_int_t)reading->files, "complete", reading->done,
        "rows", (json_int_t)(reading == trial ? trial->keys : inspection->survey.rows), "malformed",
        (json_int_t)reading->skipped.bad, "columns", survey_columns_json(&inspection->survey),
        "sample", survey_sample_json(&inspection->survey), "settings", inspection->proposed,
        "notes", inspection->notes, "table", trial->done ? table_of(trial) : json_null(), "error",
        trial->done ? json_null() : problem_of(inspection, &trial->failure));
}

static json_t *conclude(struct inspection *inspection, struct error *err)
{
    const struct error *failure = &inspection->trial.failure;
    if (!inspection->trial.done &&
        (failure->code == ERROR_CANCELLED || failure->code == ERROR_FORBIDDEN)) {
        *err = *failure;
        return NULL;
    }
    json_t *findings = findings_of(inspection);
    if (findings && !inspection->out_of_memory)
        return findings;
    json_decref(findings);
    (void)error_no_memory(err);
    return NULL;
}

json_t *inspection_run(const struct inspection_request *request, struct error *err)
{
    struct table_settings *given = pass_settings(request, request->definition, true, err);
    if (given && given->follow)
        error_format(err, ERROR_BAD_CONFIG,
                     "a table with `follow` reads no files; inspect the publisher's `source`");
    if (!given || given->follow) {
        table_settings_release(given);
        return NULL;
    }
    struct inspection inspection = {
        .request = request, .proposed = json_copy(request->definition), .notes = json_array()};
    survey_init(&inspection.survey, given->limits.columns);
    if (inspection.proposed && inspection.notes)
        inspect(&inspection, given);
    json_t *findings = conclude(&inspection, err);
    pass_free(&inspection.probe);
    pass_free(&inspection.reading);
    pass_free(&inspection.trial);
    survey_free(&inspection.survey);
    free((void *)inspection.names.names);
    json_decref(inspection.proposed);
    json_decref(inspection.notes);
    table_settings_release(given);
    return findings;
}
