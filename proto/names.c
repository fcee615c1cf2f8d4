#include "proto/names.h"

#include <stdatomic.h>
#include <utf8proc.h>

#include "proto/bytes.h"

enum {
    LONGEST_FOLDING = 3, /* characters, for one */
    LONGEST_CHARACTER = 4,
    /* A text is folded a piece at a time, until this much room is nearly full. */
    FOLDING_ROOM = 256,
    FOLDING_SLACK = LONGEST_FOLDING * LONGEST_CHARACTER,
    REMEMBERED_CHARACTERS = 1 << 16,
};

/* The foldings that have been looked up, if they have at most three bytes: those, and their number.
 * Threads that race store the same. */
static _Atomic uint32_t remembered[REMEMBERED_CHARACTERS];

static char fold_ascii(char byte)
{
    return (char)(byte | ((unsigned char)(byte - 'A') < 26) << 5);
}

enum { WORD = sizeof(uint64_t) };
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Folds eight bytes at once. False unless they are all ASCII. */
static inline bool fold_word(const char *at, uint64_t *folded)
{
    uint64_t word;
    memcpy(&word, at, WORD);
    uint64_t capitals = (word + EACH_BYTE(0x80 - 'A')) & ~(word + EACH_BYTE(0x7f - 'Z'));
    *folded = word | (capitals & EACH_BYTE(0x80)) >> 2;
    return !(word & EACH_BYTE(0x80));
}

/* Folds the character beyond ASCII at `*at`, and returns the folding's end. A byte that is not
 * UTF-8 stays as it is. */
static char *fold_character(const char **at, const char *end, char *out)
{
    utf8proc_int32_t character;
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)*at, end - *at, &character);
    if (size <= 0)
        return bytes_put(out, bytes_take(at, 1));
    *at += size;
    _Atomic uint32_t *memory = character < REMEMBERED_CHARACTERS ? &remembered[character] : NULL;
    uint32_t word = memory ? atomic_load_explicit(memory, memory_order_relaxed) : 0;
    if (word) {
        memcpy(out, &word, sizeof word);
        return out + out[sizeof word - 1];
    }
    utf8proc_int32_t folded[LONGEST_FOLDING];
    utf8proc_ssize_t count =
        utf8proc_decompose_char(character, folded, LONGEST_FOLDING, UTF8PROC_CASEFOLD, NULL);
    size_t written = 0;
    for (utf8proc_ssize_t i = 0; i < count; i++)
        written += (size_t)utf8proc_encode_char(folded[i], (utf8proc_uint8_t *)out + written);
    if (memory && written < sizeof word) {
        char bytes[sizeof word] = {[sizeof word - 1] = (char)written};
        memcpy(bytes, out, written);
        memcpy(&word, bytes, sizeof word);
        atomic_store_explicit(memory, word, memory_order_relaxed);
    }
    return out + written;
}

/* Takes a piece off `rest`, and gives its folding in FOLDING_ROOM bytes of room. */
static struct text fold_piece(struct text *rest, char *room)
{
    const char *at = rest->data;
    const char *end = at + rest->size;
    char *out = room;
    for (uint64_t word; at < end && out <= room + FOLDING_ROOM - FOLDING_SLACK;) {
        /* The last word overlaps the one before, which took as many bytes as it gave if ASCII. */
        size_t step = end - at < WORD ? (size_t)(end - at) : WORD;
        if (at + step - rest->data >= WORD && fold_word(at + step - WORD, &word)) {
            memcpy(out + step - WORD, &word, WORD);
            at += step;
            out += step;
            continue;
        }
        for (; step && (signed char)*at >= 0; step--)
            *out++ = fold_ascii(*at++);
        while (at < end && (signed char)*at < 0 && out <= room + FOLDING_ROOM - FOLDING_SLACK)
            out = fold_character(&at, end, out);
    }
    *rest = text_between(at, end);
    return text_between(room, out);
}

void name_append_folded(struct buffer *out, struct text text)
{
    for (char *room; text.size && (room = buffer_reserve(out, FOLDING_ROOM));)
        out->size += fold_piece(&text, room).size;
}

/* Whether the folding of `a` is `folded` and then the folding of `b`. */
static bool foldings_agree(struct text a, struct text folded, struct text b)
{
    char rooms[2][FOLDING_ROOM];
    for (struct text left = TEXT("");;) {
        if (!left.size && a.size)
            left = fold_piece(&a, rooms[0]);
        if (!folded.size && b.size)
            folded = fold_piece(&b, rooms[1]);
        size_t size = left.size < folded.size ? left.size : folded.size;
        if (!size)
            return left.size == folded.size;
        if (!bytes_equal(bytes_take(&left.data, size), bytes_take(&folded.data, size)))
            return false;
        left.size -= size;
        folded.size -= size;
    }
}

bool name_folds_to(struct text text, struct text folded)
{
    return foldings_agree(text, folded, TEXT(""));
}

/* Text pasted from a web page into a spreadsheet often brings a no-break space along. */
static struct text without_outer_spaces(struct text name)
{
    static const char no_break_space[] = "\xc2\xa0";
    for (;;) {
        name = text_trim(name);
        if (text_starts_with(name, no_break_space))
            name.data += 2;
        else if (!text_ends_with(name, no_break_space))
            return name;
        name.size -= 2;
    }
}

bool name_matches_loosely(struct text a, struct text b)
{
    return foldings_agree(without_outer_spaces(a), TEXT(""), without_outer_spaces(b));
}

/* Takes a run of digits, and gives it without its leading zeros. */
static struct text take_number(const char **name)
{
    const char *start = *name + strspn(*name, "0");
    *name = start + strspn(start, "0123456789");
    return text_between(start, *name);
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

int name_compare_naturally(const char *a, const char *b)
{
    const char *left = a;
    const char *right = b;
    while (*left || *right) {
        int order;
        if (is_digit(*left) && is_digit(*right)) {
            struct text x = take_number(&left);
            struct text y = take_number(&right);
            order = x.size == y.size ? text_compare(x, y) : x.size < y.size ? -1 : 1;
        } else {
            order = (unsigned char)*left++ - (unsigned char)*right++;
        }
        if (order)
            return order;
    }
    return strcmp(a, b);
}

int name_compare_pointers(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
