#include "proto/query/window.h"

#include <inttypes.h>

#include "proto/number.h"
#include "proto/utf8.h"
#include "proto/vector.h"

_Static_assert(IMAGE_WINDOW <= 64, "window.escaped has a bit for each key");

/* The longest escape for one byte of a key: \u0000. */
enum { LONGEST_ESCAPE = 6 };

/* The most runs that one turn of the loop in window_fill can start. */
enum { RUNS_IN_A_TURN = 4 };

/* The most members that the fast path reads of an object. */
enum { MOST_MEMBERS = 8 };

/* The fast paths read this far without checking for the end: a comma, a space and one vector. */
enum { FAST_PATH_REACH = 2 + VECTOR_SIZE };

static inline struct key_run *last_run(struct key_window *window)
{
    return &window->runs[window->run_count - 1];
}

static inline void add_prefix(struct key_window *window, struct text text)
{
    struct key_run *run = last_run(window);
    if (run->key_count || run->prefix_size + text.size > PREFIX_SIZE) {
        run = &window->runs[window->run_count++];
        *run = (struct key_run){0};
    }
    memcpy(run->prefix + run->prefix_size, text.data, text.size);
    run->prefix_size += (uint32_t)text.size;
}

/* Takes in `count` keys that the caller has stored from keys[key_count] on. */
static inline void add_keys(struct key_window *window, size_t count)
{
    if (!window->at_first && !last_run(window)->key_count)
        add_prefix(window, TEXT(","));
    last_run(window)->key_count += (uint32_t)count;
    window->key_count += count;
    window->elements += count;
    window->at_first = false;
}

/* Starts an element whose answer is not part of a run: an array, a null or an object. */
static inline void add_comma(struct key_window *window)
{
    if (!window->at_first)
        add_prefix(window, TEXT(","));
    window->at_first = false;
}

static bool open_array(struct key_window *window, struct query *query)
{
    if (++window->depth > query->limits.nesting)
        return error_set(query->err, ERROR_TOO_LARGE,
                         "the body nests deeper than limits.nesting, %" PRIu64,
                         query->limits.nesting);
    add_comma(window);
    add_prefix(window, TEXT("["));
    window->at_first = true;
    return true;
}

static bool close_array(struct key_window *window, struct query *query)
{
    add_prefix(window, TEXT("]"));
    window->at_first = false;
    return --window->depth || keys_check_end(query, &window->scanner);
}

static bool add_scanned_key(struct key_window *window, struct query *query,
                            const struct scanned *value)
{
    struct text key = value->text;
    if (value->escaped && key.size / LONGEST_ESCAPE <= query->limits.key) {
        size_t start = query->text.size;
        scanned_append_text(&query->text, value);
        key = (struct text){NULL, query->text.size - start};
        window->escaped |= UINT64_C(1) << window->key_count;
    }
    if (key.size > query->limits.key)
        return keys_refuse_size(query);
    window->may_normalize |= value->kind == SCAN_NUMBER && !number_is_plain(value->text);
    window->keys[window->key_count] = key;
    add_keys(window, 1);
    return true;
}

/* Out of line, so that the fast paths keep their registers. */
static __attribute__((noinline)) bool scan_any_element(struct key_window *window,
                                                       struct query *query)
{
    struct scanner *scanner = &window->scanner;
    enum scan_result result = scan_element(scanner, window->at_first);
    if (result == SCAN_END)
        return close_array(window, query);
    if (result == SCAN_OK && scan_take(scanner, '['))
        return open_array(window, query);

    struct scanned value;
    if (result != SCAN_OK || scan_value(scanner, &value) != SCAN_OK)
        return keys_refuse_json(query, scanner);
    if (value.kind != SCAN_NULL && value.kind != SCAN_OBJECT)
        return add_scanned_key(window, query, &value);

    add_comma(window);
    window->elements++;
    if (value.kind == SCAN_NULL) {
        add_prefix(window, TEXT("null"));
    } else {
        window->has_key_by_column = true;
        window->key_by_column = value;
    }
    return true;
}

/* Where the next element starts if a comma and at most a space come before it, else NULL. */
static inline const char *plain_start(const char *at, const char *end, bool first)
{
    if (end - at < FAST_PATH_REACH || (!first && *at++ != ','))
        return NULL;
    return *at == ' ' ? at + 1 : at;
}

/* Goes on from a byte beyond ASCII, over all that a JSON string holds unescaped. */
static __attribute__((noinline)) const char *skip_plain_text(const char *at, const char *end)
{
    for (size_t size;
         at < end && (signed char)*at < 0 && (size = utf8_character_size(text_between(at, end)));) {
        at += size;
        if (at < end && (signed char)*at >= 0)
            at = skip_plain_ascii(at, end);
    }
    return at;
}

/* Reads a string without escapes or a short run of digits. Returns what follows it, else NULL. */
static inline const char *take_plain_key(const char *at, const char *end, char closer,
                                         struct text *key)
{
    if (*at == '"') {
        const char *last = skip_plain_ascii(at + 1, end);
        if (UNLIKELY(last == end || *last != '"'))
            last = skip_plain_text(last, end);
        *key = text_between(at + 1, last);
        return last < end && *last == '"' ? last + 1 : NULL;
    }
    byte_vector bytes = vector_load(at);
    unsigned others = vector_mask((bytes < '0') | (bytes > '9'));
    *key = (struct text){at, others ? (size_t)__builtin_ctz(others) : 0};
    at += key->size;
    return key->size && (*at == ',' || *at == closer) ? at : NULL;
}

/* The hot loop. It refuses nothing: whatever it does not know is left for the full scanner. */
static inline void scan_plain_keys(struct key_window *window, size_t longest)
{
    const char *at = window->scanner.at;
    const char *end = window->scanner.end;
    size_t count = window->key_count;
    const char *next = plain_start(at, end, window->at_first);
    for (; next && count < IMAGE_WINDOW; next = plain_start(at, end, false)) {
        struct text key;
        if (*next == '0')
            window->may_normalize = true;
        next = take_plain_key(next, end, ']', &key);
        if (!next || key.size > longest)
            break;
        window->keys[count++] = key;
        at = next;
    }
    window->scanner.at = at;
    if (count > window->key_count)
        add_keys(window, count - window->key_count);
}

/* Reads `"name":` and a plain key, with at most a space before either. */
ALWAYS_INLINE const char *take_plain_member(const char *at, const char *end, struct text name,
                                            struct text *value)
{
    if ((size_t)(end - at) < name.size + 2 * FAST_PATH_REACH)
        return NULL;
    at += *at == ' ';
    if (*at != '"' || !bytes_equal((struct text){at + 1, name.size}, name) ||
        memcmp(at + 1 + name.size, "\":", 2) != 0)
        return NULL;
    at += name.size + 3;
    return take_plain_key(at + (*at == ' '), end, '}', value);
}

/* The members that the fast path expects of an object: the key columns that are asked, and then the
 * point, if the table takes one. */
struct object_form {
    struct text names[MOST_MEMBERS];
    /* The order in the latest object, since the next one is likely to have the same. */
    uint8_t order[MOST_MEMBERS];
    uint32_t columns;
    uint32_t members;
};

/* False if a request could spell a name otherwise than byte for byte, or mean the point by it. */
static bool object_form_of(const struct image *image, struct object_form *form)
{
    form->columns = image_asked_columns(image);
    form->members = form->columns + image_takes_points(image);
    if (!form->columns || form->members > MOST_MEMBERS)
        return false;
    for (uint32_t member = 0; member < form->members; member++) {
        struct text name =
            member < form->columns ? image->column_names[member] : TEXT(POINT_MEMBER);
        const char *end = name.data + name.size;
        if (skip_plain_text(skip_plain_ascii(name.data, end), end) != end)
            return false;
        form->names[member] = name;
        form->order[member] = (uint8_t)member;
    }
    return form->members == form->columns ||
           image_column(image, TEXT(POINT_MEMBER)) >= form->columns;
}

/* Reads an object that has each of the form's members once, though it may lack the point. */
ALWAYS_INLINE const char *take_plain_object(const char *at, const char *end,
                                            struct object_form *form, struct text *values)
{
    uint8_t *order = form->order;
    for (uint32_t taken = 0; taken < form->members;) {
        const char *after = NULL;
        uint32_t place = taken;
        while (place < form->members &&
               !(after = take_plain_member(at + 1, end, form->names[order[place]],
                                           &values[order[place]])))
            place++;
        if (!after || after == end)
            return NULL;
        uint8_t member = order[place];
        order[place] = order[taken];
        order[taken++] = member;
        at = after;
        if (taken == form->members)
            return *at == '}' ? at + 1 : NULL;
        if (*at == '}' && taken == form->columns && order[taken] == form->columns) {
            values[form->columns].data = NULL;
            return at + 1;
        }
        if (*at != ',')
            return NULL;
    }
    return NULL;
}

static bool is_punctuation(char byte)
{
    return (signed char)byte >= 0 && (unsigned)(byte - '0') > 9 &&
           (unsigned)((byte | ' ') - 'a') >= 26;
}

/* Whether the joined key shows where this part begins and ends, whatever the table's key rules. */
ALWAYS_INLINE bool is_delimited(struct text part, struct text separator)
{
    if (!part.size || !separator.size || !is_punctuation(separator.data[0]))
        return false;
    if (part.size > VECTOR_SIZE)
        return !memchr(part.data, separator.data[0], part.size);
    unsigned found = vector_mask(vector_load(part.data) == (signed char)separator.data[0]);
    return !(found & ((1U << part.size) - 1));
}

/* Makes the parts key number `key`. False if they need the full scanner: to refuse them, or to try
 * a number such as 007 by its value as well. */
ALWAYS_INLINE bool join_parts(struct key_window *window, struct query *query,
                              const struct text *parts, uint32_t count, size_t key)
{
    const struct text separator = query->image->key_separator;
    size_t size = (count - 1) * separator.size;
    bool delimited = true;
    for (const struct text *part = parts; part < parts + count; part++) {
        if (UNLIKELY(part->data[0] == '0' && part->size > 1 && part->data[-1] != '"'))
            return false;
        delimited &= is_delimited(*part, separator);
        size += part->size;
    }
    char *room =
        size <= query->limits.key ? buffer_reserve(&query->text, size + VECTOR_SIZE) : NULL;
    if (!room)
        return false;
    for (const struct text *part = parts; part < parts + count; part++) {
        if (part > parts && separator.size == 1)
            *room++ = separator.data[0];
        else if (part > parts)
            room = bytes_put(room, separator);
        if (part->size <= VECTOR_SIZE)
            memcpy(room, part->data, VECTOR_SIZE);
        else
            memcpy(room, part->data, part->size);
        room += part->size;
    }
    query->text.size += size;
    window->keys[key] = (struct text){NULL, size};
    window->escaped |= UINT64_C(1) << key;
    if (!delimited) {
        window->ambiguous |= UINT64_C(1) << key;
        buffer_append(&window->parts, parts, count * sizeof *parts);
    }
    return true;
}

/* The hot loop for objects. Like the one for plain keys, it refuses nothing. */
static __attribute__((noinline)) void scan_plain_objects(struct key_window *window,
                                                         struct query *query)
{
    const char *at = window->scanner.at;
    const char *end = window->scanner.end;
    size_t count = window->key_count;
    struct object_form form;
    if (!object_form_of(query->image, &form))
        return;
    const char *next = plain_start(at, end, window->at_first);
    for (; next && *next == '{' && count < IMAGE_WINDOW; next = plain_start(at, end, false)) {
        struct text values[MOST_MEMBERS];
        if (!(next = take_plain_object(next, end, &form, values)))
            break;
        if (form.columns > 1) {
            if (!join_parts(window, query, values, form.columns, count))
                break;
        } else {
            if (values[0].size > query->limits.key)
                break;
            window->may_normalize |= values[0].data[0] == '0';
            window->keys[count] = values[0];
        }
        if (form.members > form.columns && values[form.columns].data) {
            window->with_point |= UINT64_C(1) << count;
            window->points[count] = point_read(query->image->matching.type, values[form.columns]);
        }
        count++;
        at = next;
    }
    window->scanner.at = at;
    if (count > window->key_count)
        add_keys(window, count - window->key_count);
}

static inline bool object_is_next(const struct key_window *window)
{
    const char *next = plain_start(window->scanner.at, window->scanner.end, window->at_first);
    return next && *next == '{';
}

static bool add_common_point(struct key_window *window, struct query *query)
{
    for (size_t key = 0; key < window->key_count; key++) {
        if (window->with_point >> key & 1)
            continue;
        if (!keys_check_point(query))
            return false;
        window->points[key] = query->at;
    }
    return true;
}

/* A fast path for the `],[` between two baskets. */
static inline bool scan_between_baskets(struct key_window *window)
{
    const char *at = window->scanner.at;
    const char *end = window->scanner.end;
    if (window->depth < 2 || at == end || *at != ']')
        return false;
    const char *next = plain_start(at + 1, end, false);
    if (!next || *next != '[')
        return false;
    add_prefix(window, TEXT("],["));
    window->scanner.at = next + 1;
    window->at_first = true;
    return true;
}

/* The buffer moves as it grows, so the decoded keys get their addresses last. */
static void place_escaped_keys(struct key_window *window, const char *decoded)
{
    for (uint64_t left = window->escaped; left; left &= left - 1) {
        struct text *key = &window->keys[__builtin_ctzll(left)];
        key->data = decoded;
        decoded += key->size;
    }
}

static bool begin(struct key_window *window, struct query *query)
{
    window->at_first = true;
    return keys_open_array(query, &window->scanner, "keys") && open_array(window, query);
}

bool window_fill(struct key_window *window, struct query *query)
{
    window->runs[0] = (struct key_run){0};
    window->run_count = 1;
    window->key_count = 0;
    window->escaped = window->with_point = window->ambiguous = 0;
    window->parts.size = 0;
    window->may_normalize = false;
    window->has_key_by_column = false;
    buffer_clear(&query->text);
    if (!window->scanner.at && !begin(window, query))
        return false;

    while (window->depth && !window->has_key_by_column &&
           window->run_count + RUNS_IN_A_TURN <= WINDOW_RUNS) {
        scan_plain_keys(window, query->limits.key);
        if (object_is_next(window))
            scan_plain_objects(window, query);
        if (window->key_count == IMAGE_WINDOW)
            break;
        if (!scan_between_baskets(window) && !scan_any_element(window, query))
            return false;
    }
    if (query->text.failed || window->parts.failed)
        return error_no_memory(query->err);
    place_escaped_keys(window, query->text.data);
    return keys_check_count(query, window->elements) &&
           (!image_takes_points(query->image) || add_common_point(window, query));
}
