#include "proto/query/window.h"

#include <inttypes.h>

#include "proto/number.h"
#include "proto/vector.h"

_Static_assert(IMAGE_WINDOW <= 64, "window.escaped has a bit for each key");

/* The longest escape for one byte of a key: \u0000. */
enum { LONGEST_ESCAPE = 6 };

/* The most runs that one turn of the loop in window_fill can start. */
enum { RUNS_IN_A_TURN = 4 };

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

/* Reads a string of plain ASCII or a short run of digits. Returns what follows it, else NULL. */
static inline const char *take_plain_key(const char *at, const char *end, char closer,
                                         struct text *key)
{
    if (*at == '"') {
        const char *last = skip_plain_ascii(at + 1, end);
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
    if (!at || (size_t)(end - at) < name.size + 2 * FAST_PATH_REACH)
        return NULL;
    at += *at == ' ';
    if (*at != '"' || !bytes_equal((struct text){at + 1, name.size}, name) ||
        memcmp(at + 1 + name.size, "\":", 2) != 0)
        return NULL;
    at += name.size + 3;
    return take_plain_key(at + (*at == ' '), end, '}', value);
}

ALWAYS_INLINE const char *after_byte(const char *at, const char *end, char byte)
{
    return at && at < end && *at == byte ? at + 1 : NULL;
}

/* The hot loop for objects of one key column and a point, in either order. */
static __attribute__((noinline)) void scan_keys_with_points(struct key_window *window,
                                                            const struct query *query)
{
    const struct text column = query->image->column_names[0];
    const char *at = window->scanner.at;
    const char *end = window->scanner.end;
    size_t count = window->key_count;
    const char *next = plain_start(at, end, window->at_first);
    for (; next && *next == '{' && count < IMAGE_WINDOW; next = plain_start(at, end, false)) {
        struct text key = {0};
        struct text point = {0};
        const char *second = take_plain_member(next + 1, end, TEXT(POINT_MEMBER), &point);
        if (second) {
            next = take_plain_member(after_byte(second, end, ','), end, column, &key);
        } else {
            second = take_plain_member(next + 1, end, column, &key);
            next = take_plain_member(after_byte(second, end, ','), end, TEXT(POINT_MEMBER), &point);
        }
        if (!(next = after_byte(next, end, '}')) || key.size > query->limits.key)
            break;
        window->may_normalize |= key.data[0] == '0';
        window->with_point |= UINT64_C(1) << count;
        window->points[count] = point_read(query->image->matching.type, point);
        window->keys[count++] = key;
        at = next;
    }
    window->scanner.at = at;
    if (count > window->key_count)
        add_keys(window, count - window->key_count);
}

/* Whether the key's one column has a name that a request can spell only as that loop expects. */
static bool has_plain_objects(const struct image *image)
{
    struct text name = image->column_names[0];
    return image_takes_points(image) && image_asked_columns(image) == 1 &&
           !text_equal_ignoring_case(text_trim(name), TEXT(POINT_MEMBER)) &&
           skip_plain_ascii(name.data, name.data + name.size) == name.data + name.size;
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
    window->escaped = window->with_point = 0;
    window->may_normalize = false;
    window->has_key_by_column = false;
    buffer_clear(&query->text);
    if (!window->scanner.at && !begin(window, query))
        return false;

    bool has_objects = has_plain_objects(query->image);
    while (window->depth && !window->has_key_by_column &&
           window->run_count + RUNS_IN_A_TURN <= WINDOW_RUNS) {
        scan_plain_keys(window, query->limits.key);
        if (has_objects)
            scan_keys_with_points(window, query);
        if (window->key_count == IMAGE_WINDOW)
            break;
        if (!scan_between_baskets(window) && !scan_any_element(window, query))
            return false;
    }
    if (query->text.failed)
        return error_no_memory(query->err);
    place_escaped_keys(window, query->text.data);
    return keys_check_count(query, window->elements) &&
           (!image_takes_points(query->image) || add_common_point(window, query));
}
