/*
 * bytes -> signature check -> iconv, if `encoding` is set -> the format's parser -> sink
 *
 * Rows are parsed in the caller's buffer. Only a row that continues in the next piece is copied,
 * into `pending`. It is tried again each time `pending` has doubled, so a long row that arrives in
 * small pieces costs linear time. Once it is parsed, the reader returns to the caller's buffer.
 *
 * A format that reads at any offset is known by its first bytes. It gets the whole file at its end.
 */
#include "daemon/reader/reader.h"

#include <stdlib.h>

#include "daemon/reader/format.h"
#include "daemon/reader/messages/message.h"
#include "daemon/reader/partition.h"
#include "daemon/reader/shaper.h"
#include "daemon/reader/signature.h"
#include "daemon/reader/transcode.h"
#include "proto/utf8.h"

/* Most rows end within this many bytes of the start of the next piece. */
enum { LEAST_COPY = 256 };

struct reader {
    struct input input;
    uint64_t earlier_lines;
    bool gives_lines;

    char start[SIGNATURE_SIZE];
    size_t start_size;
    struct transcoder *transcoder;

    struct region pending;
    size_t pending_size;
    size_t retry_size;

    const struct format *parsing; /* the file's format, but JSON without `key` is read as pairs */
    void *parser;
    struct message_parser *messages;

    struct reader_host *host;
    struct reader_host no_host;
    struct whole_file whole; /* in use if its `host` is set */
    bool is_in_archive;

    /* The input has these, unless the file's partition stands in front of them. */
    const struct read_options *options;
    struct row_sink *sink;
    struct partition partition;
    struct shaper *shaper;
};

static struct reader *create(const struct read_options *options, const struct limits *limits,
                             struct row_sink *sink, struct error *err)
{
    if (!read_options_check(options, err))
        return NULL;
    struct reader *reader = allocate(sizeof *reader, err);
    if (!reader)
        return NULL;
    reader->input = (struct input){.options = options, .limits = limits, .sink = sink, .line = 1};
    reader->host = &reader->no_host;
    reader->options = options;
    reader->sink = sink;
    return reader;
}

struct reader *reader_create(const struct read_options *options, const struct limits *limits,
                             struct row_sink *sink, struct error *err)
{
    struct reader *reader = create(options, limits, sink, err);
    if (!reader || shaper_create(options, limits, &reader->sink, &reader->shaper, err))
        return reader;
    reader_free(reader);
    return NULL;
}

void reader_set_host(struct reader *reader, struct reader_host *host)
{
    reader->host = host;
}

bool reader_needs_whole(struct text start)
{
    return format_for_content(start) != NULL;
}

struct reader *reader_create_lines(const struct read_options *options, const struct limits *limits,
                                   struct row_sink *sink, struct error *err)
{
    struct reader *reader = create(options, limits, sink, err);
    if (reader)
        reader->gives_lines = true;
    return reader;
}

static void reset_file(struct reader *reader)
{
    if (reader->parser && reader->parsing->clear)
        reader->parsing->clear(reader->parser);
    free(reader->parser);
    message_parser_free(reader->messages);
    transcoder_free(reader->transcoder);
    whole_file_close(&reader->whole);
    partition_clear(&reader->partition);
    reader->input.options = reader->options;
    reader->input.sink = reader->sink;
    free(reader->input.name);
    reader->parsing = NULL;
    reader->parser = NULL;
    reader->messages = NULL;
    reader->transcoder = NULL;
    reader->start_size = 0;
    reader->pending_size = 0;
    reader->earlier_lines = reader_lines(reader);
    reader->input.line = 1;
    reader->input.delimiter = NULL;
    reader->input.needs_key = false;
    buffer_clear(&reader->input.columns_seen);
}

/* Takes over `name`, which is NULL without memory. */
static bool open_file(struct reader *reader, char *name, struct error *err)
{
    struct input *input = &reader->input;
    reset_file(reader);
    input->name = name;
    if (!name)
        return error_no_memory(err);
    input->format = reader->gives_lines ? &format_lines : format_for_file(input->options, name);
    return transcoder_create(input->options->encoding, &reader->transcoder, err) &&
           reader->sink->open_file(reader->sink, name, err) &&
           (reader->gives_lines || partition_start(&reader->partition, input, reader->host, err));
}

bool reader_open_file(struct reader *reader, const char *name, struct error *err)
{
    reader->is_in_archive = false;
    return open_file(reader, strdup(name), err);
}

/* To the sink, an archive is an empty file that its members follow. */
bool reader_open_member(struct reader *reader, const char *archive, const char *member,
                        struct error *err)
{
    struct buffer name = {0};
    if (!reader->sink->close_file(reader->sink, err))
        return false;
    reader->is_in_archive = true;
    buffer_printf(&name, "%s/", archive);
    utf8_append_repaired(&name, text_of(member));
    return open_file(reader, buffer_detach(&name), err);
}

bool reader_is_in_archive(const struct reader *reader)
{
    return reader->is_in_archive;
}

/* For a file whose name does not tell its format: the first byte that is not white space does. */
static enum parse_step find_format(struct reader *reader, struct input_window *window,
                                   struct error *err)
{
    struct input_window line = window_clamp(window, reader->input.limits->row);
    const char *at = line.at;
    while (at < line.end && (*at == ' ' || *at == '\t'))
        at++;
    if (at == line.end && !line.last)
        return input_await_row(&reader->input, window, &line, err);
    if (at == line.end)
        return STEP_WAIT;
    if (*at == '\n' || *at == '\r') {
        window->at = at;
        return input_take_line_break(&reader->input, window) ? STEP_ON : STEP_WAIT;
    }
    reader->input.format = *at == '{' || *at == '[' ? &format_json : &format_csv;
    return STEP_ON;
}

static enum parse_step start_parser(struct reader *reader, struct input_window *window,
                                    struct error *err)
{
    if (window->end - window->at < BYTE_ORDER_MARK_SIZE && !window->last)
        return STEP_WAIT;
    if (!reader->gives_lines && window_take_byte_order_mark(window))
        return STEP_ON;
    if (!reader->input.format)
        return find_format(reader, window, err);
    bool has_pairs = reader->input.format == &format_json && !reader->input.options->key.count;
    reader->parsing = has_pairs ? &format_json_pairs : reader->input.format;
    reader->parser = calloc(1, reader->parsing->parser_size ?: 1);
    return step_if(reader->parser || error_no_memory(err));
}

/* Leaves in `bytes` what the parser has not consumed. */
static bool parse(struct reader *reader, struct text *bytes, bool last, struct error *err)
{
    struct input_window window = {bytes->data, bytes->data + bytes->size, last};
    enum parse_step step = STEP_ON;
    while (step == STEP_ON && !reader->parser)
        step = start_parser(reader, &window, err);
    while (step == STEP_ON && (window.at < window.end || last))
        step = reader->parsing->step(reader->parser, &reader->input, &window, err);
    *bytes = text_between(window.at, window.end);
    reader->retry_size = 2 * bytes->size;
    return step != STEP_FAILED;
}

static bool add_pending(struct reader *reader, struct text bytes, struct error *err)
{
    if (!bytes.size)
        return true;
    if (!region_reserve(&reader->pending, reader->pending_size + bytes.size, err))
        return false;
    memcpy(reader->pending.data + reader->pending_size, bytes.data, bytes.size);
    reader->pending_size += bytes.size;
    return true;
}

static struct text pending_text(const struct reader *reader)
{
    return reader->pending_size ? (struct text){reader->pending.data, reader->pending_size}
                                : TEXT("");
}

/* Adds the start of `bytes` to the pending row, and parses that once it has doubled. */
static bool extend_pending(struct reader *reader, struct text *bytes, struct error *err)
{
    size_t wanted = reader->retry_size - reader->pending_size;
    size_t taken = wanted > LEAST_COPY ? wanted : LEAST_COPY;
    taken = taken < bytes->size ? taken : bytes->size;
    if (!add_pending(reader, (struct text){bytes->data, taken}, err))
        return false;
    if (taken >= wanted) {
        struct text left = pending_text(reader);
        if (!parse(reader, &left, false, err))
            return false;
        if (left.size <= taken) {
            taken -= left.size;
            left.size = 0;
        }
        memmove(reader->pending.data, left.data, left.size);
        reader->pending_size = left.size;
    }
    *bytes = (struct text){bytes->data + taken, bytes->size - taken};
    return true;
}

static bool feed_text(struct reader *reader, struct text bytes, struct error *err)
{
    while (reader->pending_size && bytes.size) {
        if (!extend_pending(reader, &bytes, err))
            return false;
    }
    return !bytes.size || (parse(reader, &bytes, false, err) && add_pending(reader, bytes, err));
}

/* Whole rows that are still pending go first, so the error is the same wherever bytes are cut. */
static bool refuse_encoding(struct reader *reader, struct error *err)
{
    const struct input *input = &reader->input;
    struct text left = pending_text(reader);
    return parse(reader, &left, false, err) &&
           input_refuse(input, input->line + count_line_breaks(left), err, ERROR_BAD_DATA,
                        "the text is not %s; correct `encoding`",
                        QUOTED(text_of(input->options->encoding)));
}

static bool feed_encoded(struct reader *reader, struct text bytes, struct error *err)
{
    if (reader->whole.host)
        return whole_file_append(&reader->whole, bytes, err) ||
               error_wrap(err, "%s", reader->input.name);
    if (!reader->transcoder)
        return feed_text(reader, bytes, err);
    while (bytes.size) {
        struct text converted;
        bool valid = transcoder_convert(reader->transcoder, &bytes, &converted);
        if (!feed_text(reader, converted, err))
            return false;
        if (!valid)
            return refuse_encoding(reader, err);
    }
    return true;
}

/* The content decides, since exports are often misnamed: a CSV file may be called .xlsx. */
static bool settle_format(struct reader *reader, struct text start, struct error *err)
{
    struct input *input = &reader->input;
    const struct format *whole = format_for_content(start);
    if (whole && whole != &format_archive && reader->gives_lines)
        return error_set(err, ERROR_BAD_DATA, "%s: the file is %s, which has columns; set `key`",
                         input->name, whole->name);
    if (whole) {
        input->format = whole;
        return true;
    }
    if (!signature_check(input->name, start, reader->transcoder != NULL, err))
        return false;
    if (!input->format || !input->format->read_whole)
        return true;
    return error_set(err, ERROR_BAD_DATA,
                     "%s: the file does not start as %s does; write it again, or set `format` to "
                     "what it is",
                     input->name, input->format->name);
}

static bool feed_start(struct reader *reader, struct error *err)
{
    struct text start = {reader->start, reader->start_size};
    if (!settle_format(reader, start, err))
        return false;
    if (reader->input.format && reader->input.format->read_whole)
        whole_file_create(&reader->whole, reader, reader->host);
    return feed_encoded(reader, start, err);
}

/* The file leaves the reader first, since a member of an archive may need a spool too. */
static bool read_whole(struct reader *reader, struct error *err)
{
    struct whole_file file = reader->whole;
    reader->whole = (struct whole_file){0};
    reader->parsing = reader->input.format;
    bool read = reader->parsing->read_whole(&reader->input, &file, err);
    whole_file_close(&file);
    return read;
}

static bool read_in_place(struct reader *reader, struct error *err)
{
    struct reader_host *host = reader->host;
    reader->whole = (struct whole_file){
        .size = host->stored_size, .host = host, .reader = reader, .fd = host->fd};
    struct text start = {reader->start, SIGNATURE_SIZE};
    if (reader->whole.size < start.size)
        start.size = reader->whole.size;
    if (!whole_file_read(&reader->whole, 0, start.size, reader->start, err))
        return error_wrap(err, "%s", reader->input.name);
    if (!format_for_content(start))
        return error_set(err, ERROR_BAD_DATA, "%s changed while it was being read",
                         reader->input.name);
    return settle_format(reader, start, err) && read_whole(reader, err);
}

bool reader_feed(struct reader *reader, struct text bytes, struct error *err)
{
    size_t room = SIGNATURE_SIZE - reader->start_size;
    size_t taken = bytes.size < room ? bytes.size : room;
    if (taken) {
        memcpy(reader->start + reader->start_size, bytes.data, taken);
        reader->start_size += taken;
        bytes = (struct text){bytes.data + taken, bytes.size - taken};
        if (taken == room && !feed_start(reader, err))
            return false;
    }
    return feed_encoded(reader, bytes, err);
}

static bool parse_to_the_end(struct reader *reader, struct error *err)
{
    if (reader->start_size < SIGNATURE_SIZE && !feed_start(reader, err))
        return false;
    if (reader->whole.host)
        return read_whole(reader, err);
    struct text rest = TEXT("");
    if (reader->transcoder && !transcoder_finish(reader->transcoder, &rest))
        return refuse_encoding(reader, err);
    if (!feed_text(reader, rest, err))
        return false;
    rest = pending_text(reader);
    return parse(reader, &rest, true, err);
}

bool reader_end_member(struct reader *reader, struct error *err)
{
    return !reader->start_size || parse_to_the_end(reader, err);
}

bool reader_close_file(struct reader *reader, struct error *err)
{
    bool read =
        reader->host->is_in_place ? read_in_place(reader, err) : reader_end_member(reader, err);
    reader->host->not_data = reader->input.not_data;
    return read && reader->sink->close_file(reader->sink, err);
}

bool reader_message(struct reader *reader, struct text key, const struct text *payload,
                    struct message_outcome *outcome, struct error *err)
{
    if (!reader->messages)
        reader->messages = message_parser_create(&reader->input, err);
    return reader->messages && message_parse(reader->messages, key, payload, outcome, err);
}

struct reader_findings reader_findings(const struct reader *reader)
{
    const struct format *format = reader->host->layout ? &format_delta : reader->input.format;
    return (struct reader_findings){
        .format = reader->parsing ? format->name : NULL,
        .delimiter = reader->input.delimiter,
        .needs_key = reader->input.needs_key,
        .columns = buffer_text(&reader->input.columns_seen),
    };
}

uint64_t reader_lines(const struct reader *reader)
{
    return reader->earlier_lines + reader->input.line - 1;
}

uint64_t reader_bad_rows(const struct reader *reader)
{
    return reader->input.bad_rows;
}

void reader_free(struct reader *reader)
{
    if (!reader)
        return;
    reset_file(reader);
    buffer_free(&reader->input.columns_seen);
    region_free(&reader->input.scratch);
    region_free(&reader->input.places);
    region_free(&reader->pending);
    shaper_free(reader->shaper);
    free(reader);
}
