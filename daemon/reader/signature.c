#include "daemon/reader/signature.h"

#include <strings.h>

#define AS_TEXT "export it as Parquet, CSV or JSON"
#define UNPACK "unpack it, and compress the table with gzip or zstd if at all"
#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

static const struct file_signature {
    size_t offset;
    struct text magic;
    const char *what;
    const char *remedy;
} signatures[] = {
    {0, BYTES("PK\5\6"), "an empty zip archive", "write it again"},
    {0, BYTES("ORC"), "an ORC file", AS_TEXT},
    {0, BYTES("Obj\1"), "an Avro file", AS_TEXT},
    {0, BYTES("ARROW1\0"), "an Arrow file", AS_TEXT},
    {0, BYTES("SQLite format 3\0"), "an SQLite database", AS_TEXT},
    {0, BYTES("%PDF-"), "a PDF document", AS_TEXT},
    {4, BYTES("1AY&SY"), "compressed twice", "compress it once"},
    {0, BYTES("\3757zXZ\0"), "compressed twice", "compress it once"},
    {0, BYTES("\x04\x22\x4D\x18"), "compressed with LZ4", UNPACK},
    {4, BYTES("sNaPpY"), "compressed with Snappy", UNPACK},
    {0, BYTES("7z\xBC\xAF"), "a 7z archive", UNPACK},
    {0, BYTES("\x1F\x8B"), "compressed twice", "compress it once"},
    {0, BYTES("\x28\xB5\x2F\xFD"), "compressed twice", "compress it once"},
    {0, BYTES("version https://git-lfs."), "a Git LFS pointer", "fetch the file with git lfs pull"},
};

static bool holds_at(struct text start, size_t offset, struct text magic)
{
    return start.size >= offset + magic.size &&
           memcmp(start.data + offset, magic.data, magic.size) == 0;
}

/* A CSV header may begin with ORC. Only in the binary format do control bytes follow. */
static bool is_only_a_word(struct text start, struct text magic)
{
    if (magic.size > 4 || strspn(magic.data, "COR") < magic.size)
        return false;
    for (size_t i = magic.size; i < start.size && i < 16; i++) {
        if ((unsigned char)start.data[i] < ' ' && !memchr("\t\r\n", start.data[i], 3))
            return false;
    }
    return true;
}

static const char *markup_kind(struct text start)
{
    static const char *const openings[] = {"<!doctype html", "<html", "<head>", "<table", "<?xml"};
    while (start.size && memchr(" \t\r\n\xEF\xBB\xBF", *start.data, 7))
        start = (struct text){start.data + 1, start.size - 1};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        size_t size = strlen(openings[i]);
        if (start.size >= size && strncasecmp(start.data, openings[i], size) == 0)
            return openings[i][1] == '?' ? "an XML document" : "an HTML page";
    }
    return NULL;
}

static const char *wide_encoding(struct text start)
{
    if (holds_at(start, 0, TEXT("\xFF\xFE\0\0")) || holds_at(start, 0, TEXT("\0\0\xFE\xFF")))
        return "UTF-32";
    if (holds_at(start, 0, TEXT("\xFF\xFE")) || holds_at(start, 0, TEXT("\xFE\xFF")))
        return "UTF-16";
    const char *at = start.data;
    if (start.size >= 4 && at[0] && !at[1] && at[2] && !at[3])
        return "UTF-16LE";
    return start.size >= 4 && !at[0] && at[1] && !at[2] && at[3] ? "UTF-16BE" : NULL;
}

static bool refuse(const char *name, const char *what, const char *remedy, struct error *err)
{
    error_format(err, ERROR_BAD_DATA, "the file is %s, which cannot be read as a table; %s", what,
                 remedy);
    return error_wrap(err, "%s", name);
}

static bool check_encoding(const char *name, struct text start, bool transcoded, struct error *err)
{
    const char *wide = transcoded ? NULL : wide_encoding(start);
    if (wide)
        error_format(err, ERROR_BAD_DATA, "the text is not UTF-8; set `encoding` to \"%s\"", wide);
    else if (transcoded && text_starts_with(start, "\xEF\xBB\xBF"))
        error_format(err, ERROR_BAD_DATA, "the file is marked as UTF-8; leave `encoding` out");
    else
        return true;
    return error_wrap(err, "%s line 1", name);
}

bool signature_check(const char *name, struct text start, bool transcoded, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const struct file_signature *known = &signatures[i];
        if (holds_at(start, known->offset, known->magic) && !is_only_a_word(start, known->magic))
            return refuse(name, known->what, known->remedy, err);
    }
    const char *what = markup_kind(start);
    if (what)
        return refuse(name, what, "point `source` at the CSV or JSON file itself", err);
    return check_encoding(name, start, transcoded, err);
}
