#include "daemon/api/json.h"

#include "daemon/base/redact.h"
#include "proto/timestamp.h"
#include "proto/utf8.h"

static int append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, piece, size);
    return 0;
}

bool json_write_document(struct buffer *out, json_t *document)
{
    int failed =
        json_dump_callback(document, append_piece, out, JSON_COMPACT | JSON_REAL_PRECISION(9));
    json_decref(document);
    return !failed;
}

enum call_step call_respond_json(struct call *call, int status, json_t *answer)
{
    return json_write_document(call->out, answer) ? call_respond(call, status, JSON_TYPE)
                                                  : call_no_memory(call);
}

json_t *json_of_text(struct text text)
{
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, text);
    json_t *string =
        repaired.failed ? NULL : json_stringn_nocheck(buffer_text(&repaired).data, repaired.size);
    buffer_free(&repaired);
    return string;
}

json_t *json_of_optional(const char *string)
{
    return string && *string ? json_of_text(text_of(string)) : json_null();
}

json_t *json_of_setting(const char *string)
{
    struct buffer redacted = {0};
    redact_append(&redacted, text_of(string ?: ""));
    json_t *json = buffer_string(&redacted) ? json_of_optional(redacted.data) : NULL;
    buffer_free(&redacted);
    return json;
}

json_t *json_of_names(struct name_list names)
{
    json_t *list = json_array();
    for (size_t i = 0; i < names.count; i++)
        list = json_appended(list, json_of_setting(names.names[i]));
    return list;
}

json_t *json_of_moment(int64_t moment)
{
    char text[TIMESTAMP_SIZE];
    return moment ? json_string(timestamp_format(text, moment)) : json_null();
}

json_t *json_appended(json_t *array, json_t *element)
{
    if (json_array_append_new(array, element) == 0)
        return array;
    json_decref(array);
    return NULL;
}
