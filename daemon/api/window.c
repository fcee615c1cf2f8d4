#include "daemon/api/window.h"

#include <inttypes.h>

#include "proto/number.h"
#include "proto/vector.h"

_Static_assert(IMAGE_WINDOW <= 64, "window.escaped has a bit for each key");

/* A byte of a key takes at most this many to escape: \u0000. */
enum { LONGEST_ESCAPE = 6 };

/* The most that one turn of the scanning loop starts. */
enum { RUNS_IN_A_TURN = 3 };

/* What the shortcuts may read without looking for the end: a comma, a space and one vector. */
enum { SHORTCUT_REACH = 2 + VECTOR_SIZE };

static inline struct run *last_run(struct window *window)
{
    return &window->runs[window->run_count - 1];
}

static inline void add_lead(struct window *window, struct text marks)
{
    struct run *run = last_run(window);
    if (run->key_count || run->lead_size + marks.size > LEAD_SIZE) {
        run = &window->runs[window->run_count++];
        *run = (struct run){0};
    }
    memcpy(run->lead + run->lead_size, marks.data, marks.size);
    run->lead_size += (uint32_t)marks.size;
}

/* Counts the keys that have been put after the window's last. */
static inline void add_keys(struct window *window, size_t count)
{
    if (!window->at_first && !last_run(window)->key_count)
        add_lead(window, TEXT(","));
    last_run(window)->key_count += (uint32_t)count;
    window->key_count += count;
    window->elements += count;
    window->at_first = false;
}

/* For an element that joins no run. */
static inline void add_comma(struct window *window)
{
    if (!window->at_first)
        add_lead(window, TEXT(","));
    window->at_first = false;
}

static bool open_array(struct window *window, struct call *call)
{
    if (++window->depth > call->limits.nesting)
        return error_set(&call->err, ERROR_TOO_LARGE,
                         "the body nests deeper than limits.nesting, %" PRIu64,
                         call->limits.nesting);
    add_comma(window);
    add_lead(window, TEXT("["));
    window->at_first = true;
    return true;
}

static bool close_array(struct window *window, struct call *call)
{
    add_lead(window, TEXT("]"));
    window->at_first = false;
    return --window->depth || keys_check_end(call, &window->scanner);
}

static bool add_scanned_key(struct window *window, struct call *call, const struct scanned *value)
{
    struct text key = value->text;
    if (value->escaped && key.size / LONGEST_ESCAPE <= call->limits.key) {
        size_t start = call->text.size;
        scanned_append_text(&call->text, value);
        key = (struct text){NULL, call->text.size - start};
        window->escaped |= UINT64_C(1) << window->key_count;
    }
    if (key.size > call->limits.key)
        return keys_refuse_size(call);
    window->may_respell |= value->kind == SCAN_NUMBER && !number_is_plain(value->text);
    window->keys[window->key_count] = key;
    add_keys(window, 1);
    return true;
}

/* Out of line, so that the shortcuts keep their registers. */
static __attribute__((noinline)) bool scan_any_element(struct window *window, struct call *call)
{
    struct scanner *scanner = &window->scanner;
    enum scan_result result = scan_element(scanner, window->at_first);
    if (result == SCAN_END)
        return close_array(window, call);
    if (result == SCAN_OK && scan_take(scanner, '['))
        return open_array(window, call);

    struct scanned value;
    if (result != SCAN_OK || scan_value(scanner, &value) != SCAN_OK)
        return keys_refuse_json(call, scanner, scanner->problem);
    if (value.kind != SCAN_NULL && value.kind != SCAN_OBJECT)
        return add_scanned_key(window, call, &value);

    add_comma(window);
    window->elements++;
    if (value.kind == SCAN_NULL) {
        add_lead(window, TEXT("null"));
    } else {
        window->has_key_by_column = true;
        window->key_by_column = value;
    }
    return true;
}

/* Where the next element starts if a comma and at most a space come before it, else NULL. */
static inline const char *plain_start(const char *at, const char *end, bool first)
{
    if (end - at < SHORTCUT_REACH || (!first && *at++ != ','))
        return NULL;
    return *at == ' ' ? at + 1 : at;
}

/* What follows a string of plain ASCII or a short run of digits, else NULL. */
static inline const char *take_plain_key(const char *at, const char *end, struct text *key)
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
    return key->size && (*at == ',' || *at == ']') ? at : NULL;
}

/* The hot loop. It refuses nothing: whatever it does not know is left for the full scanner. */
static inline void scan_plain_keys(struct window *window, size_t longest)
{
    const char *at = window->scanner.at;
    const char *end = window->scanner.end;
    size_t count = window->key_count;
    const char *next = plain_start(at, end, window->at_first);
    for (; next && count < IMAGE_WINDOW; next = plain_start(at, end, false)) {
        struct text key;
        if (*next == '0')
            window->may_respell = true;
        next = take_plain_key(next, end, &key);
        if (!next || key.size > longest)
            break;
        window->keys[count++] = key;
        at = next;
    }
    window->scanner.at = at;
    if (count > window->key_count)
        add_keys(window, count - window->key_count);
}

/* A shortcut for the `],[` between two baskets. */
static inline bool scan_between_baskets(struct window *window)
{
    const char *at = window->scanner.at;
    const char *end = window->scanner.end;
    if (window->depth < 2 || at == end || *at != ']')
        return false;
    const char *next = plain_start(at + 1, end, false);
    if (!next || *next != '[')
        return false;
    add_lead(window, TEXT("],["));
    window->scanner.at = next + 1;
    window->at_first = true;
    return true;
}

/* The buffer moves as it grows, so the decoded keys get their addresses last. */
static void place_escaped_keys(struct window *window, const char *decoded)
{
    for (uint64_t left = window->escaped; left; left &= left - 1) {
        struct text *key = &window->keys[__builtin_ctzll(left)];
        key->data = decoded;
        decoded += key->size;
    }
}

static bool begin(struct window *window, struct call *call)
{
    window->at_first = true;
    return keys_open_array(call, &window->scanner, "keys") && open_array(window, call);
}

bool window_fill(struct window *window, struct call *call)
{
    window->runs[0] = (struct run){0};
    window->run_count = 1;
    window->key_count = 0;
    window->escaped = 0;
    window->may_respell = false;
    window->has_key_by_column = false;
    buffer_clear(&call->text);
    if (!window->scanner.at && !begin(window, call))
        return false;

    while (window->depth && !window->has_key_by_column &&
           window->run_count + RUNS_IN_A_TURN <= WINDOW_RUNS) {
        scan_plain_keys(window, call->limits.key);
        if (window->key_count == IMAGE_WINDOW)
            break;
        if (!scan_between_baskets(window) && !scan_any_element(window, call))
            return false;
    }
    if (call->text.failed)
        return error_no_memory(&call->err);
    place_escaped_keys(window, call->text.data);
    return keys_check_count(call, window->elements);
}
