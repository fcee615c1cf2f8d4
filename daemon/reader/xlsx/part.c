/*
 * expat is given the XML up to the end of a row or string. From there, whole elements take the fast
 * path for as long as they are plain. expat never sees those, and is none the worse for it.
 */
#include "daemon/reader/xlsx/part.h"

#include <expat.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "daemon/reader/xlsx/plain.h"
#include "proto/bytes.h"
#include "proto/percent.h"

enum {
    /* expat holds a whole tag or comment, and scans it again with each chunk. */
    LONGEST_TAG = 1 << 20,
    SHORT_TAG = 256,
    DEEPEST = 256,
    ESCAPE_SIZE = sizeof "_x000D_" - 1,
};

struct part_buffers {
    char chunk[PLAIN_SIZE + 1];
    struct plain_element element;
};

struct part_reading {
    XML_Parser parser;
    struct part_handler *handler;
    XML_Index fed;
    XML_Index parsed;
    unsigned depth;
    bool is_between_elements; /* what expat was fed ends with an element inside the root */
    bool has_other_encoding;
    bool has_stopped;
    bool has_failed;
    struct error *err;
};

/* expat keeps every name that it meets, so its memory follows the input and is charged. */
struct charged_block {
    size_t size;
    _Alignas(max_align_t) char data[];
};

static void *reallocate_charged(void *data, size_t size)
{
    struct charged_block *block = data ? CONTAINER_OF(data, struct charged_block, data) : NULL;
    size_t former_size = block ? block->size : 0;
    struct error ignored;
    size += sizeof *block;
    if (!memory_charge(size, &ignored))
        return NULL;
    block = realloc(block, size);
    memory_refund(block ? former_size : size);
    if (!block)
        return NULL;
    block->size = size;
    return block->data;
}

static void *allocate_charged(size_t size)
{
    return reallocate_charged(NULL, size);
}

static void free_charged(void *data)
{
    if (!data)
        return;
    struct charged_block *block = CONTAINER_OF(data, struct charged_block, data);
    memory_refund(block->size);
    free(block);
}

static const char *local_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (*at == ':')
            return at + 1;
    }
    return name;
}

static void stop_unless(struct part_reading *reading, bool succeeded)
{
    if (LIKELY(succeeded && !reading->handler->has_enough))
        return;
    reading->has_stopped = true;
    reading->has_failed = !succeeded;
    XML_StopParser(reading->parser, XML_FALSE);
}

static void on_open(void *context, const XML_Char *name, const XML_Char **attributes)
{
    struct part_reading *reading = context;
    struct part_handler *handler = reading->handler;
    if (!reading->has_stopped)
        stop_unless(reading,
                    ++reading->depth > DEEPEST
                        ? part_damaged(reading->err, "its XML nests too deeply")
                        : handler->open(handler, local_name(name), attributes, reading->err));
}

static void on_close(void *context, const XML_Char *name)
{
    struct part_reading *reading = context;
    struct part_handler *handler = reading->handler;
    XML_Index end =
        XML_GetCurrentByteIndex(reading->parser) + XML_GetCurrentByteCount(reading->parser);
    reading->is_between_elements = --reading->depth > 0 && end == reading->fed;
    if (!reading->has_stopped && handler->close)
        stop_unless(reading, handler->close(handler, local_name(name), reading->err));
}

static bool add_text(struct part_handler *handler, struct text text, struct error *err)
{
    size_t size = handler->text_size + text.size;
    if (size - handler->text_start > handler->most_text)
        return error_set(err, ERROR_TOO_LARGE,
                         "a cell is longer than limits.row (%" PRIu64 " bytes); raise the limit",
                         handler->most_text);
    if (size >= handler->text.capacity && !region_reserve(&handler->text, size + 1, err))
        return false;
    bytes_put(handler->text.data + handler->text_size, text);
    handler->text_size = size;
    return true;
}

static void on_text(void *context, const XML_Char *data, int size)
{
    struct part_reading *reading = context;
    if (reading->handler->collects && !reading->has_stopped)
        stop_unless(reading,
                    add_text(reading->handler, (struct text){data, (size_t)size}, reading->err));
}

static void on_declaration(void *context, const XML_Char *version, const XML_Char *encoding,
                           int standalone)
{
    (void)version, (void)standalone;
    ((struct part_reading *)context)->has_other_encoding =
        encoding && strcasecmp(encoding, "UTF-8") != 0;
}

/* The format forbids one, and its entities could expand without bound. */
static void on_doctype(void *context, const XML_Char *name, const XML_Char *system_id,
                       const XML_Char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    struct part_reading *reading = context;
    stop_unless(reading, part_damaged(reading->err, "its XML has a DOCTYPE"));
}

static bool feed_expat(struct part_reading *reading, struct text xml, struct error *err)
{
    XML_Parser parser = reading->parser;
    reading->fed += (XML_Index)xml.size;
    reading->is_between_elements = false;
    if (XML_Parse(parser, xml.data, (int)xml.size, xml.size == 0) == XML_STATUS_OK) {
        if (XML_GetCurrentByteIndex(parser) > reading->parsed)
            reading->parsed = XML_GetCurrentByteIndex(parser);
        return reading->fed - reading->parsed <= LONGEST_TAG ||
               part_damaged(err, "a tag is longer than 1 MiB");
    }
    if (reading->has_stopped)
        return !reading->has_failed;
    if (XML_GetErrorCode(parser) == XML_ERROR_NO_MEMORY)
        return error_set(err, ERROR_OUT_OF_MEMORY,
                         "out of memory for the workbook's XML; raise limits.memory");
    return part_damaged(err, XML_ErrorString(XML_GetErrorCode(parser)));
}

static bool hand_over(struct part_handler *handler, const struct plain_element *element,
                      struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < element->count; i++) {
        const struct plain_token *token = &element->tokens[i];
        if (token->kind == PLAIN_OPEN)
            ok = handler->open(handler, token->text.data, token->attributes, err);
        else if (token->kind == PLAIN_CLOSE)
            ok = !handler->close || handler->close(handler, token->text.data, err);
        else if (handler->collects)
            ok = add_text(handler, token->text, err);
    }
    return ok;
}

/* While a long tag is unfinished, expat gets whole chunks, since it scans it again with each. */
static size_t size_for_expat(const struct part_reading *reading, struct text xml)
{
    const char *mark = reading->handler->record_end;
    const char *found = mark && reading->fed - reading->parsed < SHORT_TAG
                            ? memmem(xml.data, xml.size, mark, strlen(mark))
                            : NULL;
    return found ? (size_t)(found - xml.data) + strlen(mark) : xml.size;
}

static bool parse_chunk(struct part_reading *reading, struct text xml,
                        struct plain_element *element, struct error *err)
{
    struct part_handler *handler = reading->handler;
    for (size_t size; xml.size && !handler->has_enough;
         xml = (struct text){xml.data + size, xml.size - size}) {
        size = reading->is_between_elements && !reading->has_other_encoding
                   ? plain_element_scan(element, xml)
                   : 0;
        bool is_plain = size > 0;
        size = is_plain ? size : size_for_expat(reading, xml);
        if (!(is_plain ? hand_over(handler, element, err)
                       : feed_expat(reading, (struct text){xml.data, size}, err)))
            return false;
    }
    return true;
}

static bool parse(struct part_reading *reading, struct archive_members *members,
                  struct part_buffers *buffers, struct error *err)
{
    XML_Parser parser = reading->parser;
    XML_SetUserData(parser, reading);
    XML_SetElementHandler(parser, on_open, on_close);
    XML_SetCharacterDataHandler(parser, on_text);
    XML_SetXmlDeclHandler(parser, on_declaration);
    XML_SetStartDoctypeDeclHandler(parser, on_doctype);
    while (!reading->handler->has_enough) {
        struct text xml = {buffers->chunk, PLAIN_SIZE};
        if (!members_read(members, buffers->chunk, &xml.size, err))
            return false;
        if (xml.size == 0)
            return feed_expat(reading, xml, err);
        buffers->chunk[xml.size] = '\0';
        if (!parse_chunk(reading, xml, &buffers->element, err))
            return false;
    }
    return true;
}

bool part_read(struct archive_members *members, const struct archive_member *part,
               struct part_handler *handler, struct error *err)
{
    static const XML_Memory_Handling_Suite memory = {allocate_charged, reallocate_charged,
                                                     free_charged};
    if (!members_seek(members, part, err) || !region_reserve(&handler->text, 1, err))
        return false;
    struct part_reading reading = {
        .parser = XML_ParserCreate_MM(NULL, &memory, NULL), .handler = handler, .err = err};
    struct region buffers = {0};
    bool read = (reading.parser || error_no_memory(err)) &&
                region_reserve(&buffers, sizeof(struct part_buffers), err) &&
                parse(&reading, members, (struct part_buffers *)buffers.data, err);
    region_free(&buffers);
    XML_ParserFree(reading.parser);
    return read;
}

const char *part_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2) {
        if (strcmp(local_name(*attributes), name) == 0)
            return attributes[1];
    }
    return NULL;
}

int64_t part_number(const char *digits)
{
    int64_t number = 0;
    const char *at = digits;
    for (; at && *at >= '0' && *at <= '9' && at < digits + 15; at++)
        number = 10 * number + (*at - '0');
    return at == digits || *at ? -1 : number;
}

/* The UTF-16 unit that the escape at `at` stands for, or -1. */
static int escaped_unit(struct text text, size_t at)
{
    if (at + ESCAPE_SIZE > text.size || text.data[at] != '_' || text.data[at + 1] != 'x' ||
        text.data[at + ESCAPE_SIZE - 1] != '_')
        return -1;
    int high = hex_byte_value(text, at + 2);
    int low = hex_byte_value(text, at + 4);
    return high < 0 || low < 0 ? -1 : high << 8 | low;
}

void part_unescape(struct part_handler *handler)
{
    struct text text = {handler->text.data, handler->text_size};
    char *out = memchr(text.data + handler->text_start, '_', text.size - handler->text_start);
    if (!out)
        return;
    for (size_t at = (size_t)(out - text.data); at < text.size;) {
        int character = escaped_unit(text, at);
        int next = character >> 10 == 0xD800 >> 10 ? escaped_unit(text, at + ESCAPE_SIZE) : -1;
        if (next >> 10 == 0xDC00 >> 10) {
            character = 0x10000 + ((character & 0x3FF) << 10) + (next & 0x3FF);
            at += ESCAPE_SIZE;
        }
        if (utf8proc_codepoint_valid(character)) {
            out += utf8proc_encode_char(character, (utf8proc_uint8_t *)out);
            at += ESCAPE_SIZE;
        } else {
            *out++ = text.data[at++];
        }
    }
    handler->text_size = (size_t)(out - text.data);
}
