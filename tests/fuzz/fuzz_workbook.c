/*
 * The input is a workbook's XML: rows, shared strings, styles and sheets, with NULs between them.
 * It is zipped here, so that checksums hold. The fast path must read it as expat does.
 */
#include <archive.h>
#include <archive_entry.h>

#include "proto/image/image.h"
#include "tests/fuzz/fuzz.h"

#define RELATIONSHIP(kind, target)                                                                 \
    "<Relationship Id='" kind "' Type='/" kind "' Target='" target "'/>"

enum { FROM_INPUT = 4, ZIP_SIZE = 64 << 10 };

static const struct workbook_part {
    const char *name;
    const char *start;
    const char *end;
} parts[] = {
    {"sheet", "<w><sheetData><row/><row></row>", "</sheetData></w>"},
    {"strings", "<sst><si><t>id</t></si>", "</sst>"},
    {"styles", "<s>", "</s>"},
    {"book", "<w><sheet name='s' id='worksheet'/>", "</w>"},
    {"[Content_Types].xml", "", ""},
    {"_rels/.rels", RELATIONSHIP("officeDocument", "book"), ""},
    {"_rels/book.rels",
     "<r>" RELATIONSHIP("worksheet", "sheet") RELATIONSHIP("sharedStrings", "strings")
         RELATIONSHIP("styles", "styles"),
     "</r>"},
};

static struct text zip_up(struct text input, const char *encoding, char zip[ZIP_SIZE])
{
    size_t size = 0;
    struct archive *archive = archive_write_new();
    REQUIRE(archive_write_set_format_zip(archive) == ARCHIVE_OK &&
            archive_write_zip_set_compression_store(archive) == ARCHIVE_OK &&
            archive_write_open_memory(archive, zip, ZIP_SIZE, &size) == ARCHIVE_OK);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct buffer xml = {0};
        struct text given;
        buffer_printf(&xml, "<?xml version='1.0' encoding='%s'?>%s", encoding, parts[i].start);
        if (i < FROM_INPUT && text_split(&input, '\0', &given))
            buffer_append_text(&xml, given);
        buffer_append_string(&xml, parts[i].end);
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, parts[i].name);
        archive_entry_set_filetype(entry, AE_IFREG);
        REQUIRE(archive_write_header(archive, entry) == ARCHIVE_OK &&
                archive_write_data(archive, xml.data, xml.size) == (la_ssize_t)xml.size);
        archive_entry_free(entry);
        buffer_free(&xml);
    }
    REQUIRE(archive_write_free(archive) == ARCHIVE_OK);
    return (struct text){zip, size};
}

static void load(struct fuzz_table *loaded, struct text input, const char *encoding)
{
    static const char *const key[] = {"id"};
    static char zip[ZIP_SIZE];
    *loaded = (struct fuzz_table){
        .options = {.key = {key, 1}, .quoting = true},
        .rules = {.key = {key, 1}, .key_separator = "-", .on_duplicate = DUPLICATE_LAST},
        .limits = DEFAULT_LIMITS,
    };
    fuzz_table_load(loaded, zip_up(input, encoding, zip), SIZE_MAX);
    REQUIRE(loaded->table || fuzz_is_utf8(text_of(loaded->err.message)));
}

void fuzz(struct text input)
{
    if (input.size > ZIP_SIZE / 2)
        return;
    struct fuzz_table fast;
    struct fuzz_table slow;
    load(&fast, input, "UTF-8");
    load(&slow, input, "US-ASCII"); /* only UTF-8 takes the fast path */
    if (slow.table)
        REQUIRE(fast.table &&
                digest_equal(row_image_digest(fast.table), row_image_digest(slow.table)));
    fuzz_table_free(&fast);
    fuzz_table_free(&slow);
}
