#include "client/lib/describe.h"

#include <stdlib.h>

#include "client/lib/client.h"
#include "proto/number.h"
#include "proto/query/columns.h"

_Static_assert((int)COLUMN_AS_JSON == LOOKUP_AS_JSON, "the two lists of types are in step");

/* A type of a later release counts as text, which holds anything. */
static enum lookup_column_type type_named(struct text name)
{
    for (int type = 0; type < COLUMN_TYPE_COUNT; type++)
        if (text_is(name, column_type_names[type]))
            return (enum lookup_column_type)type;
    return LOOKUP_AS_TEXT;
}

/* `spellings` has room for every name, so it does not move. */
static bool add_column(struct description *description, struct text object)
{
    struct image *outline = &description->outline;
    struct scanned name, value;
    if (!answer_member(object, "name", &name) || name.kind != SCAN_STRING)
        return false;
    struct lookup_text text = value_decode(&name, &description->spellings).text;
    buffer_append(&description->texts, &(struct text){text.data, text.size}, sizeof(struct text));
    buffer_append(&description->names, (const void *)&text.data, sizeof text.data);
    enum lookup_column_type type =
        answer_member(object, "type", &value) ? type_named(value.text) : LOOKUP_AS_TEXT;
    buffer_append(&description->types, &type, sizeof type);
    outline->key_count += answer_member(object, "key", &value);
    if (answer_member(object, "value", &value))
        outline->value_column = outline->column_count;
    outline->column_count++;
    return true;
}

static bool parse(struct description *description, struct text json)
{
    struct scanned rows, columns, column;
    if (!answer_member(json, "rows", &rows) || !number_is_plain(rows.text) ||
        !answer_member(json, "columns", &columns) || columns.kind != SCAN_ARRAY)
        return false;
    description->outline =
        (struct image){.rows = strtoull(rows.text.data, NULL, 10), .value_column = NO_COLUMN};
    struct scanner scanner = answer_scanner(columns.text);
    scan_take(&scanner, '[');
    for (bool first = true; scan_element(&scanner, first) == SCAN_OK; first = false)
        if (scan_value(&scanner, &column) != SCAN_OK || !add_column(description, column.text))
            return false;
    return description->outline.column_count > 0;
}

enum lookup_status description_fetch(struct lookup_client *client, const struct lookup_query *query,
                                     bool with_types, struct description *description)
{
    struct lookup_query whole = *query;
    whole.column = NULL;
    target_set(&client->target, "/v1/tables/", &whole, "/columns");
    target_add(&client->target, "types", with_types ? "true" : NULL);
    enum lookup_status status = client_ask(client, &columns_operation, (struct text){0});
    if (status)
        return status;

    buffer_clear(&description->spellings);
    buffer_clear(&description->texts);
    buffer_clear(&description->names);
    buffer_clear(&description->types);
    if (!buffer_reserve(&description->spellings, client->response.size))
        return client_no_memory(client);
    if (!*client->version || !parse(description, buffer_text(&client->response)))
        return client_bad_answer(client);
    if (description->texts.failed || description->names.failed || description->types.failed)
        return client_no_memory(client);

    struct image *outline = &description->outline;
    outline->column_names = (const struct text *)description->texts.data;
    description->shape = (struct lookup_shape){
        .rows = outline->rows,
        .column_count = outline->column_count,
        .key_count = outline->key_count,
        .value_column =
            outline->value_column == NO_COLUMN ? outline->column_count : outline->value_column,
        .names = (const char *const *)description->names.data,
        .types = with_types ? (const enum lookup_column_type *)description->types.data : NULL,
    };
    return LOOKUP_OK;
}

void description_free(struct description *description)
{
    buffer_free(&description->spellings);
    buffer_free(&description->texts);
    buffer_free(&description->names);
    buffer_free(&description->types);
}

enum lookup_status lookup_describe(struct lookup_client *client, const struct lookup_query *query,
                                   bool with_types, struct lookup_shape *shape)
{
    enum lookup_status status = client_enter(client, query);
    if (status)
        return status;
    if (!(status = description_fetch(client, query, with_types, &client->described)))
        *shape = client->described.shape;
    return client_leave(client, status);
}
