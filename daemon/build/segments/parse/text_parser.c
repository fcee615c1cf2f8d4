/*
 * bytes -> iconv, if `encoding` is set -> a buffer, a slice at a time -> lines
 *
 * The copy keeps a line that a cut runs through in one piece, and puts padding after every line.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/build/segments/parse/line.h"
#include "daemon/build/segments/parse/parser.h"
#include "daemon/reader/input.h"
#include "daemon/reader/signature.h"
#include "daemon/reader/transcode.h"

enum { SLICE_SIZE = 16 << 10 };

struct text_parser {
    struct parser parser;
    struct line_reader lines;
    struct region buffer;

    /* Of the file. */
    const char *name;
    struct transcoder *transcoder;
    bool has_bytes;
    bool after_carriage_return;
    uint64_t line;
    size_t held; /* the start of that line, at the start of the buffer */
};

static bool fail_at(const struct text_parser *self, uint64_t line, struct error *err)
{
    return error_wrap(err, "%s line %" PRIu64, self->name, line);
}

static bool check_length(const struct text_parser *self, size_t size, struct error *err)
{
    uint64_t limit = self->lines.collector->rules.limits->row;
    if (size <= limit)
        return true;
    error_format(err, ERROR_TOO_LARGE,
                 "the line is longer than limits.row (%" PRIu64 " bytes); raise it, or spread the "
                 "id's segments over several lines",
                 limit);
    return fail_at(self, self->line, err);
}

static bool skip_bad_line(const struct text_parser *self, struct error *err)
{
    struct collector *collector = self->lines.collector;
    struct input counts = {.options = collector->rules.read, .bad_rows = collector->left_out.bad};
    fail_at(self, self->line, err);
    bool skipped = input_skip_bad_row(&counts, err);
    collector->left_out.bad = counts.bad_rows;
    return skipped;
}

static bool take_line(struct text_parser *self, struct text line, struct error *err)
{
    if (!check_length(self, line.size, err))
        return false;
    struct window window = {line.data, line.data + line.size, true};
    window_take_byte_order_mark(&window);
    if (!line_read(&self->lines, text_between(window.at, window.end), self->line, err) &&
        !skip_bad_line(self, err))
        return false;
    self->line++;
    return true;
}

static const char *find_byte(const char *at, const char *end, char byte)
{
    const char *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

/* Takes the lines that end within the first `size` bytes of the buffer, and holds the rest. */
static bool take_lines(struct text_parser *self, size_t size, struct error *err)
{
    const char *start = self->buffer.data;
    const char *end = start + size;
    const char *feed = find_byte(start + self->held, end, '\n');
    const char *carriage_return = find_byte(start + self->held, end, '\r');
    while ((feed < end || carriage_return < end) && !collector_is_full(self->lines.collector)) {
        bool at_feed = feed < carriage_return;
        const char *stop = at_feed ? feed : carriage_return;
        bool second_half = at_feed && stop == start && self->after_carriage_return;
        if (!second_half && !take_line(self, text_between(start, stop), err))
            return false;
        self->after_carriage_return = !at_feed;
        start = stop + 1;
        if (at_feed)
            feed = find_byte(start, end, '\n');
        else
            carriage_return = find_byte(start, end, '\r');
    }
    self->held = collector_is_full(self->lines.collector) ? 0 : (size_t)(end - start);
    if (start != self->buffer.data)
        memmove(self->buffer.data, start, self->held);
    return check_length(self, self->held, err);
}

static bool feed_text(struct text_parser *self, struct text bytes, struct error *err)
{
    while (bytes.size > 0 && !collector_is_full(self->lines.collector)) {
        size_t size = bytes.size < SLICE_SIZE ? bytes.size : SLICE_SIZE;
        if (!region_reserve(&self->buffer, self->held + size + LINE_PADDING, err))
            return false;
        memcpy(self->buffer.data + self->held, bytes.data, size);
        if (!take_lines(self, self->held + size, err))
            return false;
        bytes = (struct text){bytes.data + size, bytes.size - size};
    }
    return true;
}

static bool refuse_encoding(const struct text_parser *self, struct error *err)
{
    error_format(err, ERROR_BAD_DATA, "the text is not %s; correct `encoding`",
                 QUOTED(text_of(self->lines.collector->rules.read->encoding)));
    return fail_at(self, self->line, err);
}

/* Else each list would quietly become one segment. */
static bool check_segment_separator(const struct text_parser *self, struct error *err)
{
    const struct line_reader *lines = &self->lines;
    if (lines->file.has_segment_separator || !lines->file.doubtful_separator ||
        !text_is(lines->segment_separator, ","))
        return true;
    error_format(err, ERROR_BAD_DATA,
                 "the segments look separated by %s, and no line has a comma between two; set "
                 "segment_separator",
                 QUOTED(((struct text){&lines->file.doubtful_separator, 1})));
    return fail_at(self, lines->file.doubtful_line, err);
}

static bool feed_encoded(struct text_parser *self, struct text bytes, struct error *err)
{
    if (!self->transcoder)
        return feed_text(self, bytes, err);
    while (bytes.size > 0 && !collector_is_full(self->lines.collector)) {
        struct text converted;
        bool sound = transcoder_convert(self->transcoder, &bytes, &converted);
        if (!feed_text(self, converted, err))
            return false;
        if (!sound && !collector_is_full(self->lines.collector))
            return refuse_encoding(self, err);
    }
    return true;
}

static bool feed(struct parser *parser, struct text bytes, struct error *err)
{
    struct text_parser *self = (struct text_parser *)parser;
    struct text start = {bytes.data, bytes.size < SIGNATURE_SIZE ? bytes.size : SIGNATURE_SIZE};
    if (!self->has_bytes && !signature_check(self->name, start, self->transcoder != NULL, err))
        return false;
    self->has_bytes = true;
    return feed_encoded(self, bytes, err) &&
           (!collector_is_full(self->lines.collector) || check_segment_separator(self, err));
}

static bool open_file(struct parser *parser, const char *name, struct error *err)
{
    struct text_parser *self = (struct text_parser *)parser;
    transcoder_free(self->transcoder);
    *self = (struct text_parser){self->parser, self->lines, self->buffer, .name = name, .line = 1};
    memset(&self->lines.file, 0, sizeof self->lines.file);
    return transcoder_create(self->lines.collector->rules.read->encoding, &self->transcoder, err);
}

static bool close_file(struct parser *parser, struct error *err)
{
    struct text_parser *self = (struct text_parser *)parser;
    struct text rest = TEXT("");
    if (self->transcoder && !transcoder_finish(self->transcoder, &rest))
        return refuse_encoding(self, err);
    return feed_text(self, rest, err) && feed_text(self, TEXT("\n"), err) &&
           check_segment_separator(self, err);
}

static void free_parser(struct parser *parser)
{
    struct text_parser *self = (struct text_parser *)parser;
    transcoder_free(self->transcoder);
    region_free(&self->buffer);
    free(self);
}

struct parser *text_parser_create(struct collector *collector, struct error *err)
{
    const struct segment_options *options = collector->rules.options;
    struct text_parser *self = malloc(sizeof *self);
    if (!self) {
        (void)error_no_memory(err);
        return NULL;
    }
    *self = (struct text_parser){
        .parser = {.open_file = open_file,
                   .feed = feed,
                   .close_file = close_file,
                   .free = free_parser},
        .lines = {.collector = collector,
                  .id_separator = text_of(options->id_separator),
                  .segment_separator = text_of(options->segment_separator)},
    };
    return &self->parser;
}
