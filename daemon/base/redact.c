#include "daemon/base/redact.h"

#include <ctype.h>
#include <stdatomic.h>

enum {
    /* A shorter value cannot be told from the numbers and words of a message. */
    SHORTEST_VALUE = 4,
    /* A shorter one counts only as a word of its own, so that "prod" leaves "products" alone. */
    SHORTEST_INSIDE_WORDS = 8,
};

struct hidden_value {
    const struct hidden_value *next;
    const char *name;
    size_t size;
    char value[];
};

static _Atomic(const struct hidden_value *) hidden_values;

bool redact_add(const char *name, struct text value, struct error *err)
{
    if (value.size < SHORTEST_VALUE)
        return true;
    for (const struct hidden_value *known = hidden_values; known; known = known->next)
        if (text_equal(value, (struct text){known->value, known->size}))
            return true;
    struct hidden_value *added = allocate(sizeof *added + value.size + strlen(name) + 1, err);
    if (!added)
        return false;
    added->size = value.size;
    added->name = memcpy(mempcpy(added->value, value.data, value.size), name, strlen(name));
    added->next = hidden_values;
    while (!atomic_compare_exchange_weak(&hidden_values, &added->next, added)) {
    }
    return true;
}

static bool is_inside_word(struct text text, size_t at)
{
    return at > 0 && at < text.size && isalnum((unsigned char)text.data[at - 1]) &&
           isalnum((unsigned char)text.data[at]);
}

/* How many bytes from `at` on show the value. */
static size_t match(const struct hidden_value *hidden, struct text text, size_t at)
{
    size_t size = 0;
    while (size < hidden->size && at + size < text.size &&
           text.data[at + size] == hidden->value[size])
        size++;
    struct text rest = {text.data + at + size, text.size - at - size};
    /* Three dots mark where a long message or quotation has been cut. */
    if (size < hidden->size)
        return size >= SHORTEST_VALUE && text_starts_with(rest, "...") ? size : 0;
    bool stands_alone = !is_inside_word(text, at) && !is_inside_word(text, at + size);
    return size >= SHORTEST_INSIDE_WORDS || stands_alone ? size : 0;
}

void redact_append(struct buffer *out, struct text text)
{
    const struct hidden_value *first = hidden_values;
    size_t copied = 0;
    for (size_t at = 0; first && at < text.size; at++) {
        const char *name = NULL;
        size_t longest = 0;
        for (const struct hidden_value *hidden = first; hidden; hidden = hidden->next) {
            size_t size = match(hidden, text, at);
            if (size > longest) {
                longest = size;
                name = hidden->name;
            }
        }
        /* A value may begin inside the one before it. */
        if (!name || at + longest <= copied)
            continue;
        if (at > copied)
            buffer_append(out, text.data + copied, at - copied);
        buffer_printf(out, "${%s}", name);
        copied = at + longest;
    }
    buffer_append(out, text.data + copied, text.size - copied);
}

void redact_error(struct error *err)
{
    if (!hidden_values)
        return;
    struct buffer redacted = {0};
    redact_append(&redacted, text_of(err->message));
    error_format(err, err->code, "%s", buffer_string(&redacted) ?: "out of memory");
    buffer_free(&redacted);
}
