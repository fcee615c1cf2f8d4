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

enum { HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_BITS = 0xFC00, UNIT_SIZE = 6 };

static const struct json_escape cut_short = {0};
/* Half a surrogate pair has a problem, but also a size, and stands for U+FFFD. */
static const struct json_escape json_half_pair = {
    .size = UNIT_SIZE, .code_point = 0xFFFD, .problem = "a \\u escape is half a surrogate pair"};

static struct json_escape read_unit(struct text text)
{
    uint32_t unit = 0;
    for (size_t i = 2; i < UNIT_SIZE; i++) {
        if (i >= text.size)
            return cut_short;
        int digit = hex_digit_value(text.data[i]);
        if (digit < 0)
            return (struct json_escape){.problem = "a \\u escape lacks its four hex digits"};
        unit = unit << 4 | (uint32_t)digit;
    }
    return (struct json_escape){.size = UNIT_SIZE, .code_point = unit};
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

/* Moves `at` past an escape, or past a run of characters beyond ASCII. */
static enum scan_result pass_special(struct scanner *scanner, const char **at)
{
    struct text rest = text_between(*at, scanner->end);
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

static void append_code_point(struct buffer *out, uint32_t code_point)
{
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    uint8_t bytes[4];
    size_t last = (size_t)(code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = last; i > 0; i--, code_point >>= 6)
        bytes[i] = 0x80 | (code_point & 0x3F);
    bytes[0] = (uint8_t)(leads[last] | code_point);
    buffer_append(out, bytes, last + 1);
}

/* `as_json` leaves only the escapes that JSON demands, so that equal strings are equal bytes. */
static void append_decoded(struct buffer *out, const struct scanned *value, bool as_json)
{
    const char *at = value->text.data;
    const char *end = at + value->text.size;
    while (value->escaped) {
        const char *backslash = memchr(at, '\\', (size_t)(end - at));
        if (!backslash)
            break;
        struct json_escape escape = json_escape_read(text_between(backslash, end));
        if (!escape.size) /* the string ends where the other half would be */
            escape = json_half_pair;
        buffer_append_text(out, text_between(at, backslash));
        uint32_t code_point = escape.code_point;
        if (as_json && (code_point < ' ' || code_point == '"' || code_point == '\\'))
            json_write_escape(out, (unsigned char)code_point);
        else
            append_code_point(out, code_point);
        at = backslash + escape.size;
    }
    buffer_append_text(out, text_between(at, end));
}

void scanned_append_text(struct buffer *out, const struct scanned *value)
{
    append_decoded(out, value, false);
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

/* Passes what is to be written as it stands, up to white space or the next token that is not. */
static const char *skip_strict(struct scanner *scanner)
{
    for (;;) {
        const char *start = scanner->at;
        if (start == scanner->end || (unsigned char)*start <= ' ')
            return start;
        struct scanned scalar;
        if (*start == ',') {
            struct scanner ahead = {.at = start + 1, .end = scanner->end};
            int next = peek(&ahead);
            if (next == ']' || next == '}')
                return start;
            scanner->at++;
        } else if (*start == '"' || *start == '-' || (*start >= '0' && *start <= '9')) {
            scanner->saw_loose = false;
            if (scan_scalar(scanner, *start, &scalar) != SCAN_OK || scanner->saw_loose)
                return scanner->at = start;
        } else {
            scanner->at++;
        }
    }
}

void scanned_append_json(struct buffer *out, const struct scanned *value)
{
    if (value->kind != SCAN_ARRAY && value->kind != SCAN_OBJECT) {
        append_scalar(out, value);
        return;
    }
    struct scanner scanner = scanner_over(value->text);
    scanner.takes_half_pairs = true; /* the first scan has already applied the caller's choice */
    while (peek(&scanner) >= 0) {
        const char *start = scanner.at;
        struct text strict = text_between(start, skip_strict(&scanner));
        struct scanned scalar;
        if (strict.size)
            buffer_append_text(out, strict);
        else if (take(&scanner, ','))
            continue;
        else if (scan_value(&scanner, &scalar) == SCAN_OK)
            append_scalar(out, &scalar);
        else
            return;
    }
}
