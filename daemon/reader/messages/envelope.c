#include "daemon/reader/messages/envelope.h"

#include "proto/utf8.h"

/* A zero byte, and a schema's id in four bytes. */
enum { FRAME_SIZE = 5 };

/* The members that tell an envelope. One that is absent has NULL in `text.data`. */
struct signs {
    size_t members;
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

/* limits.nesting applies to the row inside, and is checked when that is read. */
static struct scanner deep_scanner(struct text json)
{
    struct scanner scanner = scanner_over(json);
    scanner.max_nesting = SCAN_DEEPEST;
    return scanner;
}

static struct scanned *sign_named(struct signs *signs, struct text name)
{
    return text_is(name, "schema")      ? &signs->schema
           : text_is(name, "payload")   ? &signs->payload
           : text_is(name, "op")        ? &signs->op
           : text_is(name, "before")    ? &signs->before
           : text_is(name, "after")     ? &signs->after
           : text_is(name, "source")    ? &signs->source
           : text_is(name, "__deleted") ? &signs->deleted
                                        : NULL;
}

/* The scanner is past an opening brace. False if no whole object follows. */
static bool scan_signs(struct scanner *scanner, struct signs *signs)
{
    struct scanned name;
    struct scanned value;
    enum scan_result result;
    while ((result = scan_member(scanner, !signs->members, &name)) == SCAN_OK &&
           scan_value(scanner, &value) == SCAN_OK) {
        struct scanned *sign = sign_named(signs, name.text);
        if (sign)
            *sign = value;
        signs->members++;
    }
    return result == SCAN_END;
}

static struct signs signs_of(struct scanned value)
{
    struct signs signs = {0};
    struct scanner scanner = deep_scanner(value.text);
    if (value.kind == SCAN_OBJECT && scan_take(&scanner, '{'))
        scan_signs(&scanner, &signs);
    return signs;
}

/* No schema has the id 0, but a small integer in binary starts with five zeros. */
static bool is_framed(struct text bytes)
{
    return bytes.size >= FRAME_SIZE && !bytes.data[0] &&
           memcmp(bytes.data, "\0\0\0\0", FRAME_SIZE) != 0;
}

static bool is_control(char byte)
{
    return (unsigned char)byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
}

/* Small binary records are often valid UTF-8. Protobuf's commonest first byte is a line feed. */
static bool looks_binary(struct text bytes)
{
    return (bytes.size > 0 && is_control(bytes.data[0])) ||
           (bytes.size > 1 && bytes.data[0] == '\n' && is_control(bytes.data[1]));
}

static bool open_frame(struct text bytes, const char *part, bool as_text, struct scanned *content,
                       struct error *err)
{
    struct text json = {bytes.data + FRAME_SIZE, bytes.size - FRAME_SIZE};
    struct scanner scanner = deep_scanner(json);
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

/* `*broken` says why text that starts like a JSON object is none, or is NULL. */
static bool open_bytes(struct text bytes, const char *part, bool as_text, struct scanned *content,
                       struct signs *signs, const char **broken, struct error *err)
{
    *signs = (struct signs){0};
    *broken = NULL;
    if (is_framed(bytes)) {
        if (!open_frame(bytes, part, as_text, content, err))
            return false;
        *signs = signs_of(*content);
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
    struct scanner scanner = deep_scanner(text_without_bom(content->text));
    if (as_text || !scan_take(&scanner, '{'))
        return true;
    const char *start = scanner.at - 1;
    bool has_name = scan_peek(&scanner) == '"';
    struct signs found = {0};
    if (!scan_signs(&scanner, &found)) {
        *broken = has_name ? scanner.problem : NULL;
    } else if (scan_peek(&scanner) < 0) {
        *content = (struct scanned){SCAN_OBJECT, false, text_between(start, scanner.end)};
        *signs = found;
    }
    return true;
}

static bool has_schema_and_payload(const struct signs *signs)
{
    return signs->members == 2 && is_object_or_null(signs->schema) && is_present(signs->payload);
}

static bool has_only_payload(const struct signs *signs)
{
    return signs->members == 1 && signs->payload.kind == SCAN_OBJECT;
}

bool envelope_open_key(struct text key, bool as_text, struct scanned *content, struct error *err)
{
    struct signs signs;
    const char *broken;
    if (!open_bytes(key, "key", as_text, content, &signs, &broken, err))
        return false;
    if (has_schema_and_payload(&signs) || has_only_payload(&signs))
        *content = signs.payload;
    return true;
}

/* A row of the user's own may well have a column that is called `op`, `source` or `after`. */
static bool is_change_event(const struct signs *signs)
{
    struct text op = signs->op.text;
    if (signs->op.kind != SCAN_STRING || op.size != 1)
        return false;
    if (is_present(signs->before) || is_present(signs->after))
        return signs->source.kind == SCAN_OBJECT ||
               (strchr("crudt", *op.data) &&
                (is_object_or_null(signs->before) || is_object_or_null(signs->after)));
    return strchr("dtm", *op.data) && signs->source.kind == SCAN_OBJECT;
}

static bool open_change_event(const struct signs *signs, struct envelope *envelope,
                              struct error *err)
{
    struct text op = signs->op.text;
    envelope->content = signs->after;
    envelope->action = text_is(op, "d")   ? ENVELOPE_DELETE
                       : text_is(op, "t") ? ENVELOPE_TRUNCATE
                       : text_is(op, "m") ? ENVELOPE_IGNORE
                                          : ENVELOPE_WRITE;
    return envelope->action != ENVELOPE_WRITE || signs->after.kind == SCAN_OBJECT ||
           error_set(err, ERROR_BAD_ROW,
                     "the Debezium event has no object in `after`; have the connector send whole "
                     "rows, for MongoDB through ExtractNewDocumentState");
}

bool envelope_open_payload(struct text payload, bool as_text, struct envelope *envelope,
                           struct error *err)
{
    struct signs signs;
    const char *broken;
    if (!open_bytes(payload, "payload", as_text, &envelope->content, &signs, &broken, err))
        return false;
    if (broken)
        return error_set(err, ERROR_BAD_ROW,
                         "the payload is broken JSON (%s); if it is meant as text, set `format` "
                         "to \"text\"",
                         broken);
    if (has_schema_and_payload(&signs) || has_only_payload(&signs)) {
        struct signs inner = signs_of(signs.payload);
        if (has_schema_and_payload(&signs) || is_change_event(&inner)) {
            envelope->content = signs.payload;
            signs = inner;
        }
    }
    if (is_change_event(&signs))
        return open_change_event(&signs, envelope, err);
    /* Debezium's transformation that flattens events can mark a deletion with `__deleted`. */
    bool deletes = envelope->content.kind == SCAN_NULL || text_is(signs.deleted.text, "true");
    envelope->action = deletes ? ENVELOPE_DELETE : ENVELOPE_WRITE;
    return true;
}
