#include "daemon/versions/guards.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/versions/losses.h"

/* In a smaller table, replacing half of it is an ordinary edit. */
enum { GUARDED_FROM_ROWS = 20, KEYLESS_SHARE = 10 };

static bool has_enough_rows(const struct table_settings *settings, uint64_t rows, struct error *err)
{
    return rows >= settings->min_rows ||
           error_set(err, ERROR_HELD_BACK, "it has %" PRIu64 " rows and min_rows is %" PRIu64, rows,
                     settings->min_rows);
}

/* Completes the description of a loss, and is false. */
static bool add_examples(const struct table_settings *settings, const char *keys, struct error *err)
{
    struct error cause = *err;
    return error_set(err, ERROR_HELD_BACK, "%s%s%s%s, which max_shrink (%g) does not allow",
                     cause.message, *keys ? " (keys such as " : "", keys, *keys ? ")" : "",
                     settings->max_shrink);
}

static bool keeps_its_content(const struct table_settings *settings, const struct image *last,
                              const struct image *image, struct error *err)
{
    struct loss loss;
    if (!loss_find(last, image, &settings->rules, settings->max_shrink, &loss, err))
        return false;
    switch (loss.kind) {
    case LOSS_NONE:
        return true;
    case LOSS_KEYS:
        error_format(err, ERROR_HELD_BACK,
                     "it has %" PRIu64 " rows, and lacks %" PRIu64 " of the last version's %" PRIu64
                     " keys",
                     image->rows, loss.lost, loss.out_of);
        break;
    case LOSS_CELLS:
        error_format(err, ERROR_HELD_BACK,
                     "it has lost %" PRIu64 " of the %" PRIu64 " filled cells of the column %s",
                     loss.lost, loss.out_of, loss.column);
        break;
    case LOSS_VARIETY:
        error_format(err, ERROR_HELD_BACK,
                     "the %" PRIu64 " filled cells of the column %s have become the one value %s",
                     loss.lost, loss.column, loss.only_value);
        break;
    }
    return add_examples(settings, loss.examples, err);
}

/* These counts are in the ledger, so they hold even when the last version's snapshot is lost. */
static bool keeps_its_counts(const struct table_settings *settings, const struct history *history,
                             const struct image *last, const struct image *image,
                             const struct built *built, struct error *err)
{
    uint64_t peak = history_peak(history);
    uint64_t keyless = built->skipped.without_key;
    uint64_t keyless_before = history->newest->skipped.without_key;
    if (peak >= GUARDED_FROM_ROWS && image->rows < peak &&
        (double)(peak - image->rows) / (double)peak > settings->max_shrink)
        error_format(err, ERROR_HELD_BACK,
                     "it has %" PRIu64 " rows where a version of the last hour had %" PRIu64,
                     image->rows, peak);
    else if (history->newest->rows >= GUARDED_FROM_ROWS && keyless > keyless_before &&
             (keyless - keyless_before) * KEYLESS_SHARE > image->rows + keyless)
        error_format(err, ERROR_HELD_BACK,
                     "%" PRIu64 " of its %" PRIu64
                     " rows have no key, where the last version had %" PRIu64 " without one",
                     keyless, image->rows + keyless, keyless_before);
    else
        return true;
    char examples[EXAMPLES_SIZE] = "";
    return (!last || loss_find_examples(last, image, examples, err)) &&
           add_examples(settings, examples, err);
}

static const char *next_name(const struct buffer *names, const char *name)
{
    size_t offset = name ? (size_t)(name - names->data) + strlen(name) + 1 : 0;
    return offset < names->size ? names->data + offset : NULL;
}

static bool keeps_its_files(const struct buffer *before, const struct buffer *now,
                            struct error *err)
{
    size_t count = 0;
    for (const char *name = NULL; (name = next_name(now, name));)
        count++;
    const char **sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return error_no_memory(err);
    count = 0;
    for (const char *name = NULL; (name = next_name(now, name));)
        sorted[count++] = name;
    qsort(sorted, count, sizeof *sorted, name_compare_pointers);

    const char *lost = next_name(before, NULL);
    while (lost && bsearch(&lost, sorted, count, sizeof *sorted, name_compare_pointers))
        lost = next_name(before, lost);
    free(sorted);
    return !lost || error_set(err, ERROR_HELD_BACK,
                              "the file %s is gone, and under on_duplicate merge its updates would "
                              "go with it",
                              QUOTED(text_of(lost)));
}

/* Moving on to a newer file or folder loses nothing. */
static bool accumulates_files(const struct table_settings *settings, const struct buffer *before,
                              const struct buffer *now)
{
    if (settings->kind != KIND_ROWS || settings->rules.on_duplicate != DUPLICATE_MERGE)
        return false;
    if (settings->source.select != SELECT_NEWEST_FOLDER || !before->size || !now->size)
        return settings->source.select == SELECT_ALL;
    return strncmp(before->data, now->data, strcspn(before->data, "/") + 1) == 0;
}

bool guards_compare(const struct table_settings *settings, const struct history *history)
{
    return history->newest && info_has_lineage(history->newest, settings->digests.lineage);
}

static bool follows_on(const struct table_settings *settings, const struct history *history,
                       const struct image *last, const struct image *image,
                       const struct built *built, struct error *err)
{
    if (accumulates_files(settings, &history->files, &built->files) &&
        !keeps_its_files(&history->files, &built->files, err))
        return false;
    if (settings->max_shrink >= 1)
        return true;
    if (last && last->rows >= GUARDED_FROM_ROWS && !keeps_its_content(settings, last, image, err))
        return false;
    return keeps_its_counts(settings, history, last, image, built, err);
}

bool guards_pass(const struct table_settings *settings, const struct history *history,
                 const struct image *last, const struct image *image, const struct built *built,
                 struct error *err)
{
    struct error cause;
    if (has_enough_rows(settings, image->rows, &cause) &&
        (!guards_compare(settings, history) ||
         follows_on(settings, history, last, image, built, &cause)))
        return true;
    if (cause.code != ERROR_HELD_BACK) {
        *err = cause;
        return false;
    }
    const char *id = built->id;
    return error_set(err, ERROR_HELD_BACK,
                     "version %s is held back: %s; mend the source, or accept it with "
                     "reload?force=true&version=%s",
                     id, cause.message, id);
}
