#include "proto/names.h"

#include <utf8proc.h>

/* No character folds to more than three. */
enum { LONGEST_FOLDING = 3 };

struct case_folder {
    struct text rest;
    utf8proc_int32_t pending[LONGEST_FOLDING];
    utf8proc_ssize_t taken;
    utf8proc_ssize_t count;
};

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

/* Where the word that covers the byte at `done` starts. The last overlaps the one before. */
static inline size_t word_start(size_t done, size_t size)
{
    return done + WORD <= size ? done : size - WORD;
}

/* The next folded character, or -1 at the end. A byte that is not UTF-8 comes as itself, negated,
 * so that such text never equals other text. */
static utf8proc_int32_t next_folded(struct case_folder *folder)
{
    if (folder->taken < folder->count)
        return folder->pending[folder->taken++];
    if (!folder->rest.size)
        return -1;
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)folder->rest.data;
    utf8proc_int32_t character = bytes[0];
    utf8proc_ssize_t size = 1;
    if (character >= 0x80)
        size = utf8proc_iterate(bytes, (utf8proc_ssize_t)folder->rest.size, &character);
    size_t step = size > 0 ? (size_t)size : 1;
    folder->rest = (struct text){folder->rest.data + step, folder->rest.size - step};
    if (size <= 0)
        return -bytes[0];
    if (character < 0x80)
        return fold_ascii((char)character);
    folder->count = utf8proc_decompose_char(character, folder->pending, LONGEST_FOLDING,
                                            UTF8PROC_CASEFOLD, NULL);
    folder->taken = 1;
    return folder->pending[0];
}

void name_append_folded(struct buffer *out, struct text text)
{
    char *room = buffer_reserve(out, text.size);
    size_t ascii = 0;
    for (uint64_t word; room && text.size >= WORD && ascii < text.size;) {
        size_t start = word_start(ascii, text.size);
        if (!fold_word(text.data + start, &word))
            break;
        memcpy(room + start, &word, WORD);
        ascii = start + WORD;
    }
    for (; room && ascii < text.size && (signed char)text.data[ascii] >= 0; ascii++)
        room[ascii] = fold_ascii(text.data[ascii]);
    out->size += ascii;
    if (ascii == text.size)
        return;
    struct case_folder folder = {.rest = {text.data + ascii, text.size - ascii}};
    for (utf8proc_int32_t character; (character = next_folded(&folder)) != -1;) {
        utf8proc_uint8_t bytes[4];
        if (character < 0x80)
            buffer_append_byte(out, (char)(character < 0 ? -character : character));
        else
            buffer_append(out, bytes, (size_t)utf8proc_encode_char(character, bytes));
    }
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

bool name_equals_folded(struct text a, struct text b)
{
    size_t size = a.size < b.size ? a.size : b.size;
    size_t same = 0;
    for (uint64_t x, y; size >= WORD && same < size;) {
        size_t start = word_start(same, size);
        if (!fold_word(a.data + start, &x) || !fold_word(b.data + start, &y) || x != y)
            break;
        same = start + WORD;
    }
    while (same < size && (signed char)a.data[same] >= 0 &&
           fold_ascii(a.data[same]) == fold_ascii(b.data[same]))
        same++;
    if (same == a.size && same == b.size)
        return true;
    struct case_folder left = {.rest = {a.data + same, a.size - same}};
    struct case_folder right = {.rest = {b.data + same, b.size - same}};
    for (;;) {
        utf8proc_int32_t character = next_folded(&left);
        if (character != next_folded(&right))
            return false;
        if (character == -1)
            return true;
    }
}

bool name_matches_loosely(struct text a, struct text b)
{
    return name_equals_folded(without_outer_spaces(a), without_outer_spaces(b));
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
