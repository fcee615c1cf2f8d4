#include "proto/json_scan.h"

#include "proto/bytes.h"
#include "proto/json_write.h"
#include "proto/limits.h"
#include "proto/number.h"
#include "proto/percent.h"
#include "proto/utf8.h"
#include "proto/vector.h"

const char scan_too_deep[] = "arrays and objects are nested too deeply";
const char scan_not_utf8[] = "a string holds bytes that are not UTF-8";

/* One backslash escape in a string. */
struct json_escape {
    uint32_t size; /* 0 if it is malformed or cut short */
    uint32_t code_point;
    const char *problem; /* NULL unless it is wrong */
};

enum {
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    LAST_SURROGATE = 0xDFFF,
    SURROGATE_BITS = 0xFC00,
    UNIT_SIZE = 6
};

static const struct json_escape cut_short = {0};
/* Half a surrogate pair has a problem, but also a size, and stands for U+FFFD. */
static const struct json_escape json_half_pair = {
    .size = UNIT_SIZE, .code_point = 0xFFFD, .problem = "a \\u escape is half a surrogate pair"};

/* The four hex digits of the \u escape at `at`; negative unless they all are. */
ALWAYS_INLINE int32_t unit_at(const char *at)
{
    return hex_digit_value(at[2]) * 0x1000 | hex_digit_value(at[3]) * 0x100 |
           hex_digit_value(at[4]) * 0x10 | hex_digit_value(at[5]);
}

static struct json_escape read_unit(struct text text)
{
    for (size_t i = 2; i < UNIT_SIZE; i++) {
        if (i >= text.size)
            return cut_short;
        if (hex_digit_value(text.data[i]) < 0)
            return (struct json_escape){.problem = "a \\u escape lacks its four hex digits"};
    }
    return (struct json_escape){.size = UNIT_SIZE, .code_point = (uint32_t)unit_at(text.data)};
}

static struct json_escape read_unicode(struct text text)
{
    struct json_escape high = read_unit(text);
    if ((high.code_point & SURROGATE_BITS) == LOW_SURROGATE)
        return json_half_pair;
    if ((high.code_point & SURROGATE_BITS) != HIGH_SURROGATE)
        return high;

    struct text rest = {text.data + UNIT_SIZE, text.size - UNIT_SIZE};
    if ((rest.size > 0 && rest.data[0] != '\\') || (rest.size > 1 && rest.data[1] != 'u'))
        return json_half_pair;
    struct json_escape low = read_unit(rest);
    if (!low.size)
        return low;
    if ((low.code_point & SURROGATE_BITS) != LOW_SURROGATE)
        return json_half_pair;
    uint32_t offset = (high.code_point - HIGH_SURROGATE) << 10 | (low.code_point - LOW_SURROGATE);
    return (struct json_escape){.size = 2 * UNIT_SIZE, .code_point = 0x10000 + offset};
}

/* `text` starts at the backslash. A surrogate pair is one escape. */
static struct json_escape json_escape_read(struct text text)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    if (text.size < 2)
        return cut_short;
    if (text.data[1] == 'u')
        return read_unicode(text);
    char meaning = meanings[(unsigned char)text.data[1]];
    if (!meaning)
        return (struct json_escape){.problem = "a backslash starts no escape; write it twice"};
    return (struct json_escape){.size = 2, .code_point = (uint32_t)meaning};
}

/* A fast path of json_escape_read, since many writers escape all that is not ASCII: the character
 * if a single \u escape for such a one is at `at`, or else 0. */
ALWAYS_INLINE uint32_t usual_escape_at(const char *at, const char *end)
{
    int32_t unit = end - at >= UNIT_SIZE && at[0] == '\\' && at[1] == 'u' ? unit_at(at) : 0;
    return unit >= 0x80 && (unit < HIGH_SURROGATE || unit > LAST_SURROGATE) ? (uint32_t)unit : 0;
}

static enum scan_result invalid(struct scanner *scanner, const char *at, const char *problem)
{
    scanner->at = at;
    scanner->problem = problem;
    return SCAN_INVALID;
}

static enum scan_result ran_out(struct scanner *scanner)
{
    if (scanner->more_follows)
        return SCAN_INCOMPLETE;
    return invalid(scanner, scanner->end, "the JSON ends too early");
}

static enum scan_result unexpected(struct scanner *scanner, const char *at, const char *problem)
{
    return at == scanner->end ? ran_out(scanner) : invalid(scanner, at, problem);
}

struct scanner scanner_over(struct text json)
{
    const char *start = json.data ? json.data : "";
    return (struct scanner){
        .at = start, .end = start + json.size, .max_nesting = (unsigned)DEFAULT_LIMITS.nesting};
}

ALWAYS_INLINE int peek(struct scanner *scanner)
{
    for (const char *at = scanner->at; at < scanner->end; at++) {
        unsigned char byte = (unsigned char)*at;
        if (LIKELY(byte > ' ') || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')) {
            scanner->at = at;
            return byte;
        }
        scanner->saw_loose = true;
    }
    scanner->at = scanner->end;
    return -1;
}

ALWAYS_INLINE bool take(struct scanner *scanner, char byte)
{
    if (peek(scanner) != (unsigned char)byte)
        return false;
    scanner->at++;
    return true;
}

int scan_peek(struct scanner *scanner)
{
    return peek(scanner);
}

bool scan_take(struct scanner *scanner, char byte)
{
    return take(scanner, byte);
}

/* Moves `at` past an escape or a character beyond ASCII, and perhaps more of the same kind. */
static enum scan_result pass_special(struct scanner *scanner, const char **at)
{
    struct text rest = text_between(*at, scanner->end);
    if (usual_escape_at(*at, scanner->end)) {
        const char *next = *at + UNIT_SIZE;
        while (usual_escape_at(next, scanner->end))
            next += UNIT_SIZE;
        scanner->saw_loose = true;
        *at = next;
        return SCAN_OK;
    }
    if (**at == '\\') {
        struct json_escape escape = json_escape_read(rest);
        if (escape.problem && !(escape.size && scanner->takes_half_pairs))
            return invalid(scanner, *at, escape.problem);
        scanner->saw_loose |= escape.size && rest.data[1] != '"' && rest.data[1] != '\\';
        *at += escape.size;
        return escape.size ? SCAN_OK : ran_out(scanner);
    }
    if (**at == '\n' || **at == '\r')
        return invalid(scanner, *at, "a string is not closed before the end of its line");
    if ((signed char)**at >= 0)
        return invalid(scanner, *at, "a string holds a tab or control character without an escape");
    do {
        rest = text_between(*at, scanner->end);
        size_t size = utf8_character_size(rest);
        if (!size)
            return utf8_is_cut(rest) ? ran_out(scanner) : invalid(scanner, *at, scan_not_utf8);
        *at += size;
    } while (*at < scanner->end && (signed char)**at < 0);
    return SCAN_OK;
}

static enum scan_result finish_string(struct scanner *scanner, const char *at,
                                      struct scanned *value)
{
    while (at < scanner->end && *at != '"') {
        value->escaped |= *at == '\\';
        enum scan_result result = pass_special(scanner, &at);
        if (result != SCAN_OK)
            return result;
        at = skip_plain_ascii(at, scanner->end);
    }
    if (at == scanner->end)
        return ran_out(scanner);
    value->text = text_between(value->text.data, at);
    scanner->at = at + 1;
    return SCAN_OK;
}

ALWAYS_INLINE enum scan_result scan_string(struct scanner *scanner, struct scanned *value)
{
    const char *start = scanner->at + 1;
    const char *at = skip_plain_ascii(start, scanner->end);
    *value = (struct scanned){.kind = SCAN_STRING, .text = text_between(start, at)};
    if (at == scanner->end || *at != '"')
        return finish_string(scanner, at, value);
    scanner->at = at + 1;
    return SCAN_OK;
}

/* False if there is no digit. */
ALWAYS_INLINE bool pass_digits(const char **at, const char *end)
{
    const char *start = *at;
    *at = scan_past_digits(start, end);
    return *at > start;
}

ALWAYS_INLINE enum scan_result scan_number(struct scanner *scanner, struct scanned *value)
{
    const char *end = scanner->end;
    const char *at = scanner->at + (*scanner->at == '-');
    bool sound = pass_digits(&at, end);
    if (sound && at < end && *at == '.') {
        at++;
        sound = pass_digits(&at, end);
    }
    if (sound && at < end && (*at == 'e' || *at == 'E')) {
        at++;
        at += at < end && (*at == '+' || *at == '-');
        sound = pass_digits(&at, end);
    }
    if (!sound || (at == end && scanner->more_follows))
        return unexpected(scanner, at, "a number lacks a digit");
    *value = (struct scanned){.kind = SCAN_NUMBER, .text = text_between(scanner->at, at)};
    if (UNLIKELY(number_has_leading_zero(value->text)))
        scanner->saw_loose = true;
    scanner->at = at;
    return SCAN_OK;
}

static enum scan_result scan_word(struct scanner *scanner, struct text word, enum scan_kind kind,
                                  struct scanned *value)
{
    size_t left = (size_t)(scanner->end - scanner->at);
    if (memcmp(scanner->at, word.data, left < word.size ? left : word.size) != 0)
        return invalid(scanner, scanner->at, "expected a value; text needs double quotes");
    if (left < word.size)
        return ran_out(scanner);
    *value = (struct scanned){.kind = kind, .text = {scanner->at, word.size}};
    scanner->at += word.size;
    return SCAN_OK;
}

ALWAYS_INLINE enum scan_result scan_scalar(struct scanner *scanner, int next, struct scanned *value)
{
    if (next == '"')
        return scan_string(scanner, value);
    if (next == '-' || (next >= '0' && next <= '9'))
        return scan_number(scanner, value);
    switch (next) {
    case 't':
        return scan_word(scanner, TEXT("true"), SCAN_BOOLEAN, value);
    case 'f':
        return scan_word(scanner, TEXT("false"), SCAN_BOOLEAN, value);
    case 'n':
        return scan_word(scanner, TEXT("null"), SCAN_NULL, value);
    case ',':
    case ']':
    case '}':
        return invalid(scanner, scanner->at, "expected a value");
    default:
        return unexpected(scanner, scanner->at, "expected a value; text needs double quotes");
    }
}

ALWAYS_INLINE enum scan_result next_item(struct scanner *scanner, bool first, char closer)
{
    bool has_comma = !first && take(scanner, ',');
    if (take(scanner, closer)) {
        scanner->saw_loose |= has_comma;
        return SCAN_END;
    }
    if ((first || has_comma) && scanner->at < scanner->end)
        return SCAN_OK;
    return unexpected(scanner, scanner->at,
                      closer == ']' ? "expected a comma or ]" : "expected a comma or }");
}

ALWAYS_INLINE enum scan_result next_member(struct scanner *scanner, bool first,
                                           struct scanned *name)
{
    enum scan_result result = next_item(scanner, first, '}');
    if (result != SCAN_OK)
        return result;
    if (*scanner->at != '"')
        return invalid(scanner, scanner->at, "expected a name in double quotes");
    result = scan_string(scanner, name);
    if (result == SCAN_OK && !take(scanner, ':'))
        return unexpected(scanner, scanner->at, "expected a colon after the name");
    return result;
}

enum scan_result scan_element(struct scanner *scanner, bool first)
{
    return next_item(scanner, first, ']');
}

enum scan_result scan_member(struct scanner *scanner, bool first, struct scanned *name)
{
    return next_member(scanner, first, name);
}

/* The open brackets, a bit each, so that deep nesting takes neither stack nor heap. */
struct nesting {
    unsigned depth;
    uint8_t is_object[SCAN_DEEPEST / 8];
};

static bool nesting_enter(struct nesting *open, struct scanner *scanner)
{
    if (open->depth >= scanner->max_nesting || open->depth >= SCAN_DEEPEST)
        return false;
    uint8_t *bits = &open->is_object[open->depth / 8];
    unsigned shift = open->depth++ % 8;
    unsigned outer = shift ? *bits & ((1U << shift) - 1) : 0;
    *bits = (uint8_t)(outer | (unsigned)(*scanner->at++ == '{') << shift);
    return true;
}

/* Moves to the next value, past any closing brackets. SCAN_END once the outermost has closed. */
ALWAYS_INLINE enum scan_result nesting_advance(struct nesting *open, struct scanner *scanner,
                                               bool first)
{
    for (; open->depth; open->depth--, first = false) {
        struct scanned name;
        unsigned inner = open->depth - 1;
        enum scan_result result = open->is_object[inner / 8] >> inner % 8 & 1
                                      ? next_member(scanner, first, &name)
                                      : next_item(scanner, first, ']');
        if (result != SCAN_END)
            return result;
    }
    return SCAN_END;
}

static __attribute__((noinline)) enum scan_result scan_container(struct scanner *scanner,
                                                                 struct scanned *value)
{
    const char *start = scanner->at;
    struct nesting open;
    open.depth = 0;
    enum scan_result result = SCAN_OK;
    while (result == SCAN_OK) {
        int next = peek(scanner);
        bool opens = next == '[' || next == '{';
        if (opens && !nesting_enter(&open, scanner))
            return invalid(scanner, scanner->at, scan_too_deep);
        if (!opens)
            result = scan_scalar(scanner, next, value);
        if (result == SCAN_OK)
            result = nesting_advance(&open, scanner, opens);
    }
    if (result != SCAN_END)
        return result;
    *value = (struct scanned){.kind = *start == '[' ? SCAN_ARRAY : SCAN_OBJECT,
                              .text = text_between(start, scanner->at)};
    return SCAN_OK;
}

enum scan_result scan_value(struct scanner *scanner, struct scanned *value)
{
    int next = peek(scanner);
    if (next == '[' || next == '{')
        return scan_container(scanner, value);
    return scan_scalar(scanner, next, value);
}

/* The quote that closes a string, or its first backslash. */
ALWAYS_INLINE const char *past_unescaped(const char *at, const char *end)
{
    for (; end - at >= VECTOR_SIZE; at += VECTOR_SIZE) {
        byte_vector bytes = vector_load(at);
        unsigned stops = vector_mask((bytes == '"') | (bytes == '\\'));
        if (stops)
            return at + __builtin_ctz(stops);
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

ALWAYS_INLINE char *put_code_point(char *to, uint32_t code_point)
{
    if (code_point < 0x80) {
        *to++ = (char)code_point;
        return to;
    }
    if (code_point < 0x800) {
        *to++ = (char)(0xC0 | code_point >> 6);
    } else {
        if (code_point < 0x10000) {
            *to++ = (char)(0xE0 | code_point >> 12);
        } else {
            *to++ = (char)(0xF0 | code_point >> 18);
            *to++ = (char)(0x80 | (code_point >> 12 & 0x3F));
        }
        *to++ = (char)(0x80 | (code_point >> 6 & 0x3F));
    }
    *to++ = (char)(0x80 | (code_point & 0x3F));
    return to;
}

/*
 * `as_json` leaves only the escapes that JSON demands, so that equal strings are equal bytes.
 * Returns whether there are none of those.
 */
static bool append_decoded(struct buffer *out, const struct scanned *value, bool as_json)
{
    const char *at = value->text.data;
    const char *end = at + value->text.size;
    if (!value->escaped) {
        buffer_append_text(out, value->text);
        return true;
    }
    char *to = buffer_reserve(out, value->text.size);
    if (!to)
        return false;
    bool is_plain = true;
    while (at < end) {
        if (*at != '\\') {
            struct text run = text_between(at, past_unescaped(at + 1, end));
            to = bytes_put(to, run);
            at += run.size;
            continue;
        }
        uint32_t usual = usual_escape_at(at, end);
        if (LIKELY(usual)) {
            to = put_code_point(to, usual);
            at += UNIT_SIZE;
            continue;
        }
        struct json_escape escape = json_escape_read(text_between(at, end));
        if (!escape.size) { /* the string ends where the other half would be */
            if (end - at < UNIT_SIZE)
                break;
            escape = json_half_pair;
        }
        at += escape.size;
        uint32_t code_point = escape.code_point;
        bool is_demanded = code_point < ' ' || code_point == '"' || code_point == '\\';
        is_plain &= !is_demanded;
        if (as_json && is_demanded) {
            out->size = (size_t)(to - out->data);
            json_write_escape(out, (unsigned char)code_point);
            to = out->data + out->size;
        } else {
            to = put_code_point(to, code_point);
        }
    }
    out->size = (size_t)(to - out->data);
    return is_plain;
}

bool scanned_append_text(struct buffer *out, const struct scanned *value)
{
    return append_decoded(out, value, false);
}

struct text scanned_text(const struct scanned *value, struct buffer *scratch)
{
    if (!value->escaped)
        return value->text;
    buffer_clear(scratch);
    scanned_append_text(scratch, value);
    return buffer_text(scratch);
}

static void append_scalar(struct buffer *out, const struct scanned *value)
{
    if (value->kind == SCAN_NUMBER) {
        json_write_number(out, value->text);
    } else if (value->kind == SCAN_STRING) {
        buffer_append_byte(out, '"');
        append_decoded(out, value, true);
        buffer_append_byte(out, '"');
    } else {
        buffer_append_text(out, value->text);
    }
}

/*
 * Copies JSON that has been checked, without white space and commas before a bracket. It stops at
 * a string with an escape and at a number with a leading zero. Returns the end of the copy.
 */
static char *put_compacted(char *to, struct scanner *scanner)
{
    const char *at = scanner->at;
    const char *end = scanner->end;
    while (at < end) {
        const char *stop;
        if (*at == '"') {
            stop = past_unescaped(at + 1, end);
            if (stop == end || *stop++ != '"')
                break;
        } else if (*at == '-' || (*at >= '0' && *at <= '9')) {
            bool starts_number = to[-1] == ',' || to[-1] == ':' || to[-1] == '[';
            stop = scan_past_digits(at + 1, end);
            if (starts_number && number_has_leading_zero(text_between(at, stop)))
                break;
        } else {
            to -= (*at == ']' || *at == '}') && to[-1] == ',';
            *to = *at;
            to += *at++ > ' ';
            continue;
        }
        to = bytes_put(to, text_between(at, stop));
        at = stop;
    }
    scanner->at = at;
    return to;
}

void scanned_append_json(struct buffer *out, const struct scanned *value)
{
    if (value->kind != SCAN_ARRAY && value->kind != SCAN_OBJECT) {
        append_scalar(out, value);
        return;
    }
    struct scanner scanner = scanner_over(value->text);
    scanner.takes_half_pairs = true; /* the first scan has already applied the caller's choice */
    for (char *to; (to = buffer_reserve(out, (size_t)(scanner.end - scanner.at)));) {
        struct scanned scalar;
        out->size = (size_t)(put_compacted(to, &scanner) - out->data);
        if (scanner.at == scanner.end || scan_value(&scanner, &scalar) != SCAN_OK)
            return;
        append_scalar(out, &scalar);
    }
}
