#include "client/ctl/status_table.h"

#include "client/ctl/columns.h"
#include "client/ctl/remote.h"
#include "proto/timestamp.h"

static void add_size(struct text_columns *columns, double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    columns_add(columns, "%.*f %s", unit > 0, bytes, units[unit]);
}

static void add_age(struct text_columns *columns, const char *time)
{
    static const struct {
        long long seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    int64_t moment;
    if (!timestamp_parse(text_of(time), &moment)) {
        columns_add(columns, "-");
        return;
    }
    long long seconds = (timestamp_now() - moment) / 1000;
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && seconds < 2 * units[unit].seconds)
        unit++;
    columns_add(columns, "%lld%c ago", seconds > 0 ? seconds / units[unit].seconds : 0,
                units[unit].letter);
}

static double member_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static void add_row(struct text_columns *columns, const json_t *table)
{
    const json_t *pinned = json_object_get(table, "pinned");
    columns_add(columns, "%s", member_string(table, "name", "?"));
    columns_add(columns, "%s%s", member_string(table, "state", "?"),
                json_is_string(pinned) || json_is_true(pinned) ? ", pinned" : "");
    columns_add(columns, "%s", member_string(table, "version", "-"));
    columns_add(columns, "%.0f", member_number(table, "rows"));
    add_size(columns, member_number(table, "bytes"));
    add_age(columns, member_string(table, "loaded_at", ""));
    columns_add(columns, "%s", member_string(table, "source", "-"));
}

static void add_note(struct buffer *notes, const char *url, const json_t *table, const char *note)
{
    if (!note)
        return;
    append_printable(notes, text_of(member_string(table, "name", "?")));
    if (url) {
        buffer_append_string(notes, " on ");
        append_printable(notes, text_of(url));
    }
    buffer_append_string(notes, ": ");
    append_printable(notes, text_of(note));
    buffer_append_byte(notes, '\n');
}

static void add_notes(struct buffer *notes, const char *url, const json_t *table)
{
    add_note(notes, url, table, member_string(json_object_get(table, "error"), "message", NULL));
    add_note(notes, url, table, member_string(table, "waiting", NULL));
    const json_t *progress = json_object_get(table, "progress");
    if (json_is_object(progress)) {
        char note[QUOTED_SIZE];
        (void)snprintf(note, sizeof note, "loading, %.0f of %.0f files, %.0f lines",
                       member_number(progress, "files_done"), member_number(progress, "files"),
                       member_number(progress, "lines"));
        add_note(notes, url, table, note);
    }
}

void status_table_print(const json_t *daemons)
{
    bool several = json_array_size(daemons) > 1, answered = false;
    struct text_columns columns = {0};
    struct buffer notes = {0};
    if (several)
        columns_add(&columns, "DAEMON");
    columns_head(&columns, "TABLE STATE VERSION ROWS SIZE LOADED SOURCE");

    size_t i, j;
    const json_t *daemon, *table;
    json_array_foreach(daemons, i, daemon)
    {
        const char *url = several ? member_string(daemon, "url", "") : NULL;
        answered |= json_is_array(json_object_get(daemon, "tables"));
        json_array_foreach(json_object_get(daemon, "tables"), j, table)
        {
            if (url)
                columns_add(&columns, "%s", url);
            add_row(&columns, table);
            columns_end_row(&columns);
            /* Only for one table, since a long list of them would bury the errors. */
            if (!several && json_array_size(json_object_get(daemon, "tables")) == 1)
                add_note(&notes, url, table, member_string(table, "description", NULL));
            add_notes(&notes, url, table);
        }
    }
    if (!answered)
        buffer_clear(&columns.cells);
    columns_print(&columns);
    if (notes.size)
        buffer_append_byte(&output, '\n');
    buffer_append_text(&output, buffer_text(&notes));
    output.failed |= notes.failed;
    buffer_free(&notes);
}
