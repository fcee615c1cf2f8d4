#include "daemon/http/parser.h"

#include <strings.h>

enum { TLS_HANDSHAKE = 0x16 };

#define IS_NAMED(text, name) equal_ignoring_case(text, TEXT(name))

static bool equal_ignoring_case(struct text a, struct text b)
{
    return a.size == b.size && strncasecmp(a.data, b.data, b.size) == 0;
}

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
    else if (IS_NAMED(name, "if-none-match"))
        reader->wanted = &reader->request.if_none_match;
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

void parser_restart(struct request_reader *reader)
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

void parser_explain_malformed_head(const struct request_reader *reader, struct error *err)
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

const char *parser_check_head(const struct request_reader *reader)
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
bool parser_body_is_encoded(const struct request_reader *reader)
{
    struct text coding = reader->content_encoding;
    return coding.size && !IS_NAMED(coding, "identity") && !IS_NAMED(coding, "utf-8") &&
           !IS_NAMED(coding, "utf8");
}

void parser_interpret_head(struct request_reader *reader)
{
    split_target(reader);
    reader->terms = (struct request_terms){
        .is_http_1_0 = reader->parser.http_minor == 0,
        .keep_alive = llhttp_should_keep_alive(&reader->parser),
        .expects_continue =
            reader->parser.http_minor > 0 && IS_NAMED(reader->expect, "100-continue"),
    };
}
