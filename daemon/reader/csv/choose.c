/* Which row is a CSV file's header, and which delimiter it has, given the table's settings. */
#include "daemon/reader/csv/header.h"

#include "proto/utf8.h"

enum {
    MOST_TITLES = 1000, /* lines above the header */
    LOOK_FURTHER = 16,  /* lines after one that may be a title that mentions the key */
    TRIAL_ROWS = 100,
};

static uint64_t line_number(const struct csv_head *head, const char *at)
{
    return head->input->line + count_line_breaks(text_between(head->window.at, at));
}

static bool record_holds(const struct csv_record *record, const char *name)
{
    for (size_t i = 0; i < csv_stored(record); i++) {
        if (name_matches_loosely(record->fields[i].text, text_of(name)))
            return true;
    }
    return false;
}

static const char *missing_key(const struct csv_head *head)
{
    const struct name_list *key = &head->input->options->key;
    for (size_t i = 0; i < key->count; i++) {
        if (!record_holds(&head->record, key->names[i]))
            return key->names[i];
    }
    return NULL;
}

/* The delimiter that splits the line into most names, with the key among them if `keyed`. */
static const char *widest_split(struct csv_head *head, const char *line, bool keyed)
{
    const char *best = NULL;
    size_t best_score = 0;
    for (size_t i = 0; i < head->delimiter_count; i++) {
        if (!csv_head_split(head, line, head->delimiters[i]) || (keyed && missing_key(head)))
            continue;
        size_t score = 2 * csv_head_filled(head) + (head->record.count > 1);
        if (score > best_score) {
            best = head->delimiters[i];
            best_score = score;
        }
    }
    return best;
}

/* How much a line that holds the key looks like the header. */
enum likeness { LACKS_KEY, KEY_ALONE, LACKS_VALUE, LIKE_PROSE, LIKE_HEADER };

/* Of the last record split, which starts at `line`. */
static enum likeness header_likeness(const struct csv_head *head, const char *line)
{
    const char *value = head->input->options->value;
    if (csv_head_filled(head) < 2)
        return KEY_ALONE;
    if (value)
        return record_holds(&head->record, value) ? LIKE_HEADER : LACKS_VALUE;
    return memmem(line, (size_t)(head->record.end - line), ", ", 2) ? LIKE_PROSE : LIKE_HEADER;
}

/* A sheet of countries may be titled "Country" or "Country, by region" above the header
 * "Country,Code". */
static struct csv_choice find_by_key(struct csv_head *head)
{
    struct csv_choice best = {NULL, NULL};
    enum likeness best_likeness = LACKS_KEY;
    const char *line = head->window.at;
    for (size_t left = MOST_TITLES; line && left && !head->starved; left--) {
        const char *delimiter = widest_split(head, line, true);
        enum likeness likeness = delimiter && csv_head_split(head, line, delimiter)
                                     ? header_likeness(head, line)
                                     : LACKS_KEY;
        /* With a row below it, "id, name" is a header that was typed with spaces. */
        if (best_likeness == LIKE_PROSE && likeness != LIKE_HEADER &&
            csv_head_split(head, line, best.delimiter) && csv_head_filled(head) > 1)
            break;
        if (likeness > best_likeness && (!best_likeness || likeness >= LIKE_PROSE)) {
            best = (struct csv_choice){line, delimiter};
            best_likeness = likeness;
            left = LOOK_FURTHER;
        }
        line = likeness == LIKE_HEADER ? NULL : csv_head_next_line(head, line);
    }
    return best;
}

static bool refuse_unless_utf8(struct csv_head *head, const char *end)
{
    struct text text = text_between(head->window.at, end);
    size_t valid = utf8_valid_prefix(text);
    return valid == text.size || input_refuse(head->input, line_number(head, text.data + valid),
                                              head->err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
}

static bool refuse_without_header(struct csv_head *head)
{
    struct input *input = head->input;
    struct csv_choice guess = csv_head_guess(head);
    bool split = csv_head_split(head, guess.line, guess.delimiter);
    const char *end = split ? head->record.end : find_line_break(guess.line, head->window.end);
    if (head->failed || !refuse_unless_utf8(head, end))
        return false;
    uint64_t line = line_number(head, guess.line);
    if (!split)
        return input_refuse(input, line, head->err, ERROR_BAD_DATA,
                            "the header has a quote that does not close at the end of its name; "
                            "correct it, or set `quoting` to false");
    if (head->record.text_beyond_capacity)
        return input_refuse_width(input, line, head->err);

    input->delimiter = guess.delimiter;
    buffer_clear(&input->columns_seen);
    for (size_t i = 0; i < csv_stored(&head->record); i++)
        input_see_column(input, head->record.fields[i].text);
    const char *missing = missing_key(head);
    if (!missing || input->columns_seen.failed)
        return input_refuse_keyless(input, line, head->err);
    char columns[NAME_LIST_SIZE];
    return input_refuse(input, line, head->err, ERROR_BAD_DATA,
                        "no header has the key column %s; correct `key`, or set `header` if the "
                        "file has none, or `delimiter`. The columns seem to be: %s",
                        QUOTED(text_of(missing)), input_columns_seen(input, columns));
}

/* How many of the first rows have a cell for each name in `header`, and no more. */
static size_t rows_that_fit(struct csv_head *head, const char *delimiter)
{
    const struct csv_record *record = &head->record;
    size_t width = head->input->options->header.count;
    size_t score = 0;
    const char *line = head->window.at;
    for (size_t i = 0; line && i < TRIAL_ROWS; i++) {
        bool sound = csv_head_split(head, line, delimiter);
        size_t used = sound ? csv_stored(record) : 0;
        while (used > width && !record->fields[used - 1].text.size)
            used--;
        /* A row that splits at all still tells more than one that does not. */
        score += used == width ? TRIAL_ROWS + 1 : used > 1;
        line = csv_head_next_line(head, sound ? record->end : line);
    }
    return score;
}

static bool choose_by_width(struct csv_head *head, struct csv_choice *choice)
{
    const char *rival = NULL;
    size_t best = 0;
    *choice = (struct csv_choice){NULL, head->delimiters[0]};
    if (head->delimiter_count == 1 || head->input->options->header.count == 1)
        return true;
    for (size_t i = 0; i < head->delimiter_count; i++) {
        const char *delimiter = head->delimiters[i];
        /* Text holds commas far more often than tabs. */
        size_t score = 2 * rows_that_fit(head, delimiter);
        score += score && *delimiter == '\t';
        if (score > best) {
            choice->delimiter = delimiter;
            best = score;
            rival = NULL;
        } else if (score == best && score > (size_t)2 * TRIAL_ROWS) {
            rival = delimiter;
        }
    }
    return !rival || input_refuse(head->input, head->input->line, head->err, ERROR_BAD_DATA,
                                  "the rows fit `header` whether split at %s or at %s; set "
                                  "`delimiter`",
                                  QUOTED(text_of(choice->delimiter)), QUOTED(text_of(rival)));
}

bool csv_head_choose(struct csv_head *head, struct csv_choice *choice)
{
    const struct read_options *options = head->input->options;
    *choice = (struct csv_choice){NULL, NULL};
    if (options->header.count && !options->key.count) {
        for (size_t i = 0; i < options->header.count; i++)
            input_see_column(head->input, text_of(options->header.names[i]));
        return input_refuse_keyless(head->input, head->input->line, head->err);
    }
    if (options->header.count)
        return choose_by_width(head, choice) && !head->failed;
    if (options->key_position || options->value_position)
        *choice = (struct csv_choice){head->window.at, widest_split(head, head->window.at, false)};
    else if (options->key.count)
        *choice = find_by_key(head);
    if (!choice->delimiter || !csv_head_split(head, choice->line, choice->delimiter))
        return !head->failed && !head->starved && refuse_without_header(head);

    struct text header = text_between(choice->line, head->record.end);
    uint64_t line = line_number(head, choice->line);
    if (utf8_valid_prefix(header) < header.size)
        return input_refuse(head->input, line, head->err, ERROR_BAD_DATA, NOT_UTF8_ADVICE);
    return !head->record.text_beyond_capacity || input_refuse_width(head->input, line, head->err);
}
