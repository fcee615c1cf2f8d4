#include "daemon/reader/messages/envelope.h"

#include "proto/utf8.h"

/* Confluent's frame is a zero byte, then a schema's id in four bytes. */
enum { FRAME_SIZE = 5 };

/* The members by which envelopes are recognised. An absent one has NULL in `text.data`. */
struct envelope_members {
    size_t count;
    struct scanned schema, payload, op, before, after, source, deleted;
};

static bool is_present(struct scanned member)
{
    return member.text.data != NULL;
}

static bool is_object_or_null(struct scanned member)
{
    return is_present(member) && (member.kind == SCAN_OBJECT || member.kind == SCAN_NULL);
}

static struct scanned *member_named(struct envelope_members *members, struct text name)
{
    return text_is(name, "schema")      ? &members->schema
           : text_is(name, "payload")   ? &members->payload
           : text_is(name, "op")        ? &members->op
           : text_is(name, "before")    ? &members->before
           : text_is(name, "after")     ? &members->after
           : text_is(name, "source")    ? &members->source
           : text_is(name, "__deleted") ? &members->deleted
                                        : NULL;
}

/* The scanner is past an opening brace. False if no whole object follows. */
static bool scan_members(struct scanner *scanner, struct envelope_members *members)
{
    struct scanned name;
    struct scanned value;
    enum scan_result result;
    while ((result = scan_member(scanner, !members->count, &name)) == SCAN_OK &&
           scan_value(scanner, &value) == SCAN_OK) {
        struct scanned *member = member_named(members, name.text);
        if (member)
            *member = value;
        members->count++;
    }
    return result == SCAN_END;
}

static struct envelope_members members_of(struct scanned value)
{
    struct envelope_members members = {0};
    struct scanner scanner = envelope_scanner(value.text);
    if (value.kind == SCAN_OBJECT && scan_take(&scanner, '{'))
        scan_members(&scanner, &members);
    return members;
}

/* Five zeros are no frame: no schema has the id 0, but a small binary integer starts that way. */
static bool is_framed(struct text bytes)
{
    return bytes.size >= FRAME_SIZE && !bytes.data[0] &&
           memcmp(bytes.data, "\0\0\0\0", FRAME_SIZE) != 0;
}

static bool is_control(char byte)
{
    return (unsigned char)byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
}

/* Small binary messages are often valid UTF-8. Protobuf's commonest first byte is a line feed. */
static bool looks_binary(struct text bytes)
{
    return (bytes.size > 0 && is_control(bytes.data[0])) ||
           (bytes.size > 1 && bytes.data[0] == '\n' && is_control(bytes.data[1]));
}

static bool open_frame(struct text bytes, const char *part, bool as_text, struct scanned *content,
                       struct error *err)
{
    struct text json = {bytes.data + FRAME_SIZE, bytes.size - FRAME_SIZE};
    struct scanner scanner = envelope_scanner(json);
    if (scan_value(&scanner, content) != SCAN_OK || scan_peek(&scanner) >= 0 ||
        (content->kind != SCAN_OBJECT && (unsigned char)json.data[0] <= ' '))
        return error_set(err, ERROR_BAD_ROW,
                         "the %s is Avro or Protobuf in Confluent's wire format, which lookupd "
                         "does not read; have the producer write JSON or JSON Schema",
                         part);
    if (as_text && content->kind != SCAN_STRING)
        *content = (struct scanned){SCAN_STRING, false, json};
    return true;
}

/* `*broken` says why text that starts like a JSON object is not one, or is NULL. */
static bool open_bytes(struct text bytes, const char *part, bool as_text, struct scanned *content,
                       struct envelope_members *members, const char **broken, struct error *err)
{
    *members = (struct envelope_members){0};
    *broken = NULL;
    if (is_framed(bytes)) {
        if (!open_frame(bytes, part, as_text, content, err))
            return false;
        *members = members_of(*content);
        return true;
    }
    if (!as_text && looks_binary(bytes))
        return error_set(err, ERROR_BAD_ROW,
                         "the %s is binary, such as Avro or Protobuf, which lookupd does not "
                         "read; have the producer write UTF-8 text or JSON",
                         part);
    if (utf8_valid_prefix(bytes) < bytes.size)
        return error_set(err, ERROR_BAD_ROW,
                         "the %s is not UTF-8; have the producer write UTF-8 text or JSON, not "
                         "another encoding, Avro or Protobuf",
                         part);

    *content = (struct scanned){SCAN_STRING, false, bytes.size ? bytes : TEXT("")};
    struct scanner scanner = envelope_scanner(text_without_bom(content->text));
    if (as_text || !scan_take(&scanner, '{'))
        return true;
    const char *start = scanner.at - 1;
    bool has_name = scan_peek(&scanner) == '"';
    struct envelope_members found = {0};
    if (!scan_members(&scanner, &found)) {
        *broken = has_name ? scanner.problem : NULL;
    } else if (scan_peek(&scanner) < 0) {
        *content = (struct scanned){SCAN_OBJECT, false, text_between(start, scanner.end)};
        *members = found;
    }
    return true;
}

static bool has_schema_and_payload(const struct envelope_members *members)
{
    return members->count == 2 && is_object_or_null(members->schema) &&
           is_present(members->payload);
}

static bool has_only_payload(const struct envelope_members *members)
{
    return members->count == 1 && members->payload.kind == SCAN_OBJECT;
}

bool envelope_open_key(struct text key, bool as_text, struct scanned *content, struct error *err)
{
    struct envelope_members members;
    const char *broken;
    if (!open_bytes(key, "key", as_text, content, &members, &broken, err))
        return false;
    if (has_schema_and_payload(&members) || has_only_payload(&members))
        *content = members.payload;
    return true;
}

/* A row of the user's own may well have a column that is called `op`, `source` or `after`. */
static bool is_change_event(const struct envelope_members *members)
{
    struct text op = members->op.text;
    if (members->op.kind != SCAN_STRING || op.size != 1)
        return false;
    if (is_present(members->before) || is_present(members->after))
        return members->source.kind == SCAN_OBJECT ||
               (strchr("crudt", *op.data) &&
                (is_object_or_null(members->before) || is_object_or_null(members->after)));
    return strchr("dtm", *op.data) && members->source.kind == SCAN_OBJECT;
}

static bool open_change_event(const struct envelope_members *members, struct envelope *envelope,
                              struct error *err)
{
    struct text op = members->op.text;
    envelope->content = members->after;
    envelope->action = text_is(op, "d")   ? ENVELOPE_DELETE
                       : text_is(op, "t") ? ENVELOPE_TRUNCATE
                       : text_is(op, "m") ? ENVELOPE_IGNORE
                                          : ENVELOPE_WRITE;
    return envelope->action != ENVELOPE_WRITE || members->after.kind == SCAN_OBJECT ||
           error_set(err, ERROR_BAD_ROW,
                     "the Debezium event has no object in `after`; have the connector send whole "
                     "rows, for MongoDB through ExtractNewDocumentState");
}

bool envelope_open_payload(struct text payload, bool as_text, struct envelope *envelope,
                           struct error *err)
{
    struct envelope_members members;
    const char *broken;
    if (!open_bytes(payload, "payload", as_text, &envelope->content, &members, &broken, err))
        return false;
    if (broken)
        return error_set(err, ERROR_BAD_ROW,
                         "the payload is broken JSON (%s); if it is meant as text, set `format` "
                         "to \"text\"",
                         broken);
    if (has_schema_and_payload(&members) || has_only_payload(&members)) {
        struct envelope_members inner = members_of(members.payload);
        if (has_schema_and_payload(&members) || is_change_event(&inner)) {
            envelope->content = members.payload;
            members = inner;
        }
    }
    if (is_change_event(&members))
        return open_change_event(&members, envelope, err);
    /* Debezium's transformation that flattens events can mark a deletion with `__deleted`. */
    bool deletes = envelope->content.kind == SCAN_NULL || text_is(members.deleted.text, "true");
    envelope->action = deletes ? ENVELOPE_DELETE : ENVELOPE_WRITE;
    return true;
}
