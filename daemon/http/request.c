/*
 * A request lies in one piece in the buffer that it was read into, and its texts point there:
 *
 *   input:  | answered already | head | body | next requests |
 *                              ^ start
 *
 * llhttp checks the head as it arrives. If that took several reads, or the buffer has grown since,
 * the head is parsed once more, so that no text is split or stale. A body with a length needs no
 * parser and no copy. Chunks are moved together in place.
 */
#include "daemon/http/request.h"

#include <inttypes.h>

enum {
    TLS_HANDSHAKE = 0x16,
    LEAST_ROOM = 48 << 10,
    /* A large body lands on fresh pages, whose faults cost several times as much as the copy. */
    WARM_BYTES = 256 << 10,
    COLD_READ_BYTES = 16 << 10,
};

#define IS_NAMED(text, name) text_equal_ignoring_case(text, TEXT(name))

static struct request_reader *reader_of(llhttp_t *parser)
{
    return CONTAINER_OF(parser, struct request_reader, parser);
}

static enum http_verb verb_of(llhttp_method_t method)
{
    switch (method) {
    case HTTP_GET:
        return VERB_GET;
    case HTTP_HEAD:
        return VERB_HEAD;
    case HTTP_POST:
        return VERB_POST;
    case HTTP_PUT:
        return VERB_PUT;
    case HTTP_DELETE:
        return VERB_DELETE;
    default:
        return VERB_OTHER;
    }
}

static int on_target(llhttp_t *parser, const char *at, size_t size)
{
    struct request_reader *reader = reader_of(parser);
    reader->request.verb = verb_of(parser->method);
    reader->target = (struct text){at, size};
    return 0;
}

static void want_once(struct request_reader *reader, struct text *value)
{
    reader->repeats_header |= value->data != NULL;
    *value = TEXT("");
    reader->wanted = value;
}

static int on_header_name(llhttp_t *parser, const char *at, size_t size)
{
    struct request_reader *reader = reader_of(parser);
    struct text name = {at, size};
    if (IS_NAMED(name, "host"))
        want_once(reader, &reader->request.host);
    else if (IS_NAMED(name, "authorization"))
        want_once(reader, &reader->request.authorization);
    else if (IS_NAMED(name, "transfer-encoding"))
        want_once(reader, &reader->transfer_encoding);
    else if (IS_NAMED(name, "content-encoding"))
        reader->wanted = &reader->content_encoding;
    else if (IS_NAMED(name, "accept-encoding"))
        reader->wanted = &reader->request.accept_encoding;
    else if (IS_NAMED(name, "if-none-match"))
        reader->wanted = &reader->request.if_none_match;
    else if (IS_NAMED(name, "if-match"))
        want_once(reader, &reader->request.if_match);
    else
        reader->wanted = IS_NAMED(name, "expect") ? &reader->expect : NULL;
    return 0;
}

static int on_header_value(llhttp_t *parser, const char *at, size_t size)
{
    struct request_reader *reader = reader_of(parser);
    if (reader->wanted)
        *reader->wanted = text_trim((struct text){at, size});
    return 0;
}

static int on_chunk_bytes(llhttp_t *parser, const char *at, size_t size)
{
    struct request_reader *reader = reader_of(parser);
    struct request_progress *progress = &reader->progress;
    memmove(request_first_byte(reader) + progress->head_size + progress->body_size, at, size);
    progress->body_size += size;
    return 0;
}

static int stop_parsing(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

/* Stopping at the end of each message also keeps llhttp from acting on an Upgrade header. */
static const llhttp_settings_t callbacks = {
    .on_url = on_target,
    .on_header_field = on_header_name,
    .on_header_value = on_header_value,
    .on_headers_complete = stop_parsing,
    .on_body = on_chunk_bytes,
    .on_message_complete = stop_parsing,
};

/* Readies the parser for a head. It pauses at the end of that, and of a chunked body. */
static void parser_restart(struct request_reader *reader)
{
    llhttp_init(&reader->parser, HTTP_REQUEST, &callbacks);
    reader->request = (struct http_request){.verb = VERB_OTHER};
    reader->terms = (struct request_terms){0};
    reader->expect = reader->transfer_encoding = reader->content_encoding = (struct text){0};
    reader->wanted = NULL;
    reader->repeats_header = false;
}

#define BAD_TARGET                                                                                 \
    "the URL holds a space, a # or a character beyond ASCII: percent-encode the key, or POST it "  \
    "in a JSON array"

/* Why llhttp has refused the head, in words that tell a user what to change. */
static void parser_explain_malformed_head(const struct request_reader *reader, struct error *err)
{
    const char *first = request_first_byte(reader);
    size_t parsed = reader->progress.parsed;
    if (*first == TLS_HANDSHAKE)
        error_format(err, ERROR_BAD_REQUEST, "this port speaks plain HTTP: use http://");
    else if (reader->parser.method == HTTP_PRI)
        error_format(err, ERROR_BAD_REQUEST, "HTTP/2 is not spoken here: use HTTP/1.1");
    else if (memmem(first, parsed, " /", 2) && !memmem(first, parsed, " HTTP/", 6))
        error_format(err, ERROR_BAD_REQUEST, "malformed request line; most often " BAD_TARGET);
    else if (!memmem(first, parsed, "\r\n", 2) && memchr(first, '\n', parsed))
        error_format(err, ERROR_BAD_REQUEST, "malformed HTTP request: lines must end in CR LF");
    else
        error_format(err, ERROR_BAD_REQUEST, "malformed HTTP request: %s",
                     llhttp_get_error_reason(&reader->parser));
}

/* A proxy's client sends http://host/path, and that host counts in place of the header. */
static void split_target(struct request_reader *reader)
{
    const char *at = reader->target.data;
    const char *end = at + reader->target.size;
    const char *mark = memchr(at, '?', reader->target.size);
    const char *path_end = mark ? mark : end;
    const char *scheme_end = *at == '/' ? NULL : memmem(at, (size_t)(path_end - at), "://", 3);
    if (scheme_end) {
        const char *host = scheme_end + 3;
        at = memchr(host, '/', (size_t)(path_end - host));
        reader->request.host = text_between(host, at ? at : path_end);
    }
    reader->request.path = at ? text_between(at, path_end) : TEXT("/");
    if (mark)
        reader->request.query = text_between(mark + 1, end);
}

/* llhttp 8 lets both through, and a proxy in front might read them in another way. */
static bool has_folded_or_nameless_header(const char *head, size_t size)
{
    const char *last = head + size - 1;
    for (const char *at = head; (at = memchr(at, '\n', (size_t)(last - at)));)
        if (*++at == ' ' || *at == '\t' || *at == ':')
            return true;
    return false;
}

/* What is wrong with a head that llhttp has accepted in one piece, or NULL. */
static const char *parser_check_head(const struct request_reader *reader)
{
    const llhttp_t *parser = &reader->parser;
    if (parser->http_major != 1)
        return "only HTTP/1.0 and HTTP/1.1 are spoken here";
    if (parser->method == HTTP_CONNECT)
        return "this is not a proxy";
    if (memchr(reader->target.data, '#', reader->target.size))
        return BAD_TARGET;
    if (has_folded_or_nameless_header(request_first_byte(reader), reader->progress.head_size))
        return "a header has no name, or is folded over several lines";
    if (reader->repeats_header)
        return "Host, Authorization and Transfer-Encoding may each come only once";
    if (!reader->request.host.data && parser->http_minor > 0)
        return "an HTTP/1.1 request needs a Host header";
    if (reader->transfer_encoding.data &&
        (!IS_NAMED(reader->transfer_encoding, "chunked") || !(parser->flags & F_CHUNKED) ||
         (parser->flags & F_CONTENT_LENGTH) || parser->http_minor == 0))
        return "Transfer-Encoding must be chunked alone, in HTTP/1.1 and without Content-Length";
    return NULL;
}

/* Some clients put the character set in Content-Encoding. Such a body needs no decoding. */
static bool parser_body_is_encoded(const struct request_reader *reader)
{
    struct text coding = reader->content_encoding;
    return coding.size && !IS_NAMED(coding, "identity") && !IS_NAMED(coding, "utf-8") &&
           !IS_NAMED(coding, "utf8");
}

/* Fills in the request's path and query, and the terms. */
static void parser_interpret_head(struct request_reader *reader)
{
    split_target(reader);
    reader->terms = (struct request_terms){
        .is_http_1_0 = reader->parser.http_minor == 0,
        .keep_alive = llhttp_should_keep_alive(&reader->parser),
        .expects_continue =
            reader->parser.http_minor > 0 && IS_NAMED(reader->expect, "100-continue"),
    };
}

static size_t arrived(const struct request_reader *reader)
{
    return reader->input.size - reader->start;
}

/* Parses up to `end`. HPE_PAUSED means that the head or the message has ended. */
static llhttp_errno_t parse(struct request_reader *reader, size_t end)
{
    const char *first = request_first_byte(reader);
    size_t *parsed = &reader->progress.parsed;
    llhttp_errno_t result = llhttp_execute(&reader->parser, first + *parsed, end - *parsed);
    *parsed = result == HPE_OK ? end : (size_t)(llhttp_get_error_pos(&reader->parser) - first);
    return result;
}

#define REFUSE(err, ...) (error_format(err, __VA_ARGS__), REQUEST_REFUSED)

static enum request_state refuse_large_body(const struct request_reader *reader, struct error *err)
{
    return REFUSE(err, ERROR_TOO_LARGE,
                  "the body is larger than limits.body (%" PRIu64 " bytes): send it in smaller "
                  "batches, or raise the limit",
                  (uint64_t)reader->shared->limits.body);
}

static void parse_head_again(struct request_reader *reader)
{
    parser_restart(reader);
    llhttp_execute(&reader->parser, request_first_byte(reader), reader->progress.head_size);
    reader->progress.may_have_moved = false;
}

static enum request_state read_head(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    uint64_t limit = reader->shared->limits.head;
    bool in_pieces = progress->parsed > 0;
    if (!in_pieces)
        parser_restart(reader);
    llhttp_errno_t result = HPE_OK;
    if (progress->parsed < limit)
        result = parse(reader, arrived(reader) < limit ? arrived(reader) : limit);
    if (result == HPE_OK && progress->parsed < limit)
        return REQUEST_PARTIAL;
    if (result == HPE_OK)
        return REFUSE(err, ERROR_HEAD_TOO_LARGE,
                      "the URL and headers are larger than limits.head (%" PRIu64 " bytes)", limit);
    if (result != HPE_PAUSED) {
        parser_explain_malformed_head(reader, err);
        return REQUEST_REFUSED;
    }

    progress->head_size = progress->parsed;
    if (in_pieces)
        parse_head_again(reader);
    const char *fault = parser_check_head(reader);
    if (fault)
        return REFUSE(err, ERROR_BAD_REQUEST, "%s", fault);
    parser_interpret_head(reader);
    progress->may_have_moved = false;
    progress->chunked = reader->parser.flags & F_CHUNKED;
    progress->body_size = progress->chunked ? 0 : reader->parser.content_length;
    llhttp_resume(&reader->parser);
    if (!progress->chunked && !progress->body_size)
        return REQUEST_WHOLE;
    if (parser_body_is_encoded(reader))
        return REFUSE(err, ERROR_UNSUPPORTED_ENCODING,
                      "the body has Content-Encoding %s, which is not decoded here: send it "
                      "uncompressed",
                      QUOTED(reader->content_encoding));
    return REQUEST_HEAD;
}

static enum request_state read_chunks(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    size_t parsed_before = progress->parsed;
    uint64_t size_before = progress->body_size;
    llhttp_errno_t result = parse(reader, arrived(reader));
    /* Trailers have passed through the header callbacks. */
    progress->may_have_moved = true;
    if (result != HPE_OK && result != HPE_PAUSED)
        return REFUSE(err, ERROR_BAD_REQUEST, "malformed chunked body: %s",
                      llhttp_get_error_reason(&reader->parser));

    uint64_t limit = reader->shared->limits.body;
    uint64_t announced = result == HPE_OK ? reader->parser.content_length : 0;
    if (progress->body_size > limit || announced > limit - progress->body_size)
        return refuse_large_body(reader, err);
    if (result == HPE_PAUSED)
        return REQUEST_WHOLE;

    bool grew = progress->body_size > size_before;
    progress->framing = grew ? 0 : progress->framing + progress->parsed - parsed_before;
    if (progress->framing > reader->shared->limits.head)
        return REFUSE(err, ERROR_HEAD_TOO_LARGE,
                      "a chunk's extensions or the trailers are larger than limits.head");
    progress->parsed = progress->head_size + progress->body_size;
    reader->input.size = reader->start + progress->parsed;
    return REQUEST_PARTIAL;
}

static enum request_state read_counted_body(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    if (progress->body_size > reader->shared->limits.body)
        return refuse_large_body(reader, err);
    if (arrived(reader) - progress->head_size < progress->body_size)
        return REQUEST_PARTIAL;
    progress->parsed = progress->head_size + progress->body_size;
    return REQUEST_WHOLE;
}

enum request_state request_read(struct request_reader *reader, struct error *err)
{
    struct request_progress *progress = &reader->progress;
    if (!progress->head_size)
        return read_head(reader, err);
    enum request_state state =
        progress->chunked ? read_chunks(reader, err) : read_counted_body(reader, err);
    if (state != REQUEST_WHOLE)
        return state;
    if (progress->may_have_moved) {
        parse_head_again(reader);
        parser_interpret_head(reader);
    }
    reader->request.body =
        (struct text){request_first_byte(reader) + progress->head_size, progress->body_size};
    return REQUEST_WHOLE;
}

char *request_make_room(struct request_reader *reader, size_t *size)
{
    struct buffer *input = &reader->input;
    if (reader->start)
        buffer_consume(input, reader->start);
    reader->start = 0;
    reader->progress.may_have_moved = true;
    char *room = buffer_reserve(input, LEAST_ROOM);
    size_t spare = input->capacity - input->size;
    size_t most = input->size < WARM_BYTES ? TURN_BYTES : COLD_READ_BYTES;
    *size = spare < most ? spare : most;
    return room;
}

bool request_has_begun(struct request_reader *reader)
{
    while (arrived(reader) &&
           (*request_first_byte(reader) == '\r' || *request_first_byte(reader) == '\n'))
        reader->start++;
    return arrived(reader) > 0;
}

void request_finish(struct request_reader *reader)
{
    reader->start += reader->progress.parsed;
    reader->progress = (struct request_progress){0};
    if (!request_has_begun(reader))
        reader->start = reader->input.size = 0;
}
