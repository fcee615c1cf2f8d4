#include "daemon/source/canonical.h"

#include <ctype.h>
#include <curl/curl.h>
#include <strings.h>

#include "proto/digest.h"

/* The parameters of presigned URLs, separated by spaces; a * matches any ending. Short names such
 * as `st` and `policy` also have everyday meanings, so they count only beside their signature. */
static const struct {
    const char *signature;
    const char *names;
} presigned[] = {
    {"x-amz-signature", "x-amz-*"},
    {"x-goog-signature", "x-goog-*"},
    /* CloudFront, and the older signatures of S3 and Google Cloud Storage. */
    {"signature", "signature expires policy key-pair-id hash-algorithm awsaccesskeyid "
                  "googleaccessid x-amz-security-token"},
    /* Azure's shared access signatures; GitHub adds `jwt` to them. */
    {"sig", "sig sv ss srt sr sp st se si sip spr sdd ses skoid sktid skt ske sks skv saoid suoid "
            "scid skdutid sduoid jwt"},
};

static const char tokens[] =
    "token access_token access-token accesstoken auth_token auth-token authtoken api_token "
    "api-token apitoken private_token oauth_token id_token api_key api-key apikey x-api-key "
    "access_key accesskey license_key subscription-key client_secret secret password jwt";

static bool is_among(struct text parameter, const char *names)
{
    struct text given;
    text_split(&parameter, '=', &given);
    struct text rest = text_of(names);
    for (struct text name; text_split(&rest, ' ', &name);) {
        bool is_start = text_ends_with(name, "*");
        name.size -= is_start;
        if ((is_start ? given.size >= name.size : given.size == name.size) &&
            strncasecmp(given.data, name.data, name.size) == 0)
            return true;
    }
    return false;
}

/* A bit for each kind of signature that the query holds. */
static unsigned signatures_in(struct text query)
{
    unsigned found = 0;
    for (struct text parameter; text_split(&query, '&', &parameter);) {
        for (size_t i = 0; i < COUNT_OF(presigned); i++)
            found |= (unsigned)is_among(parameter, presigned[i].signature) << i;
    }
    return found;
}

static bool is_omitted(struct text parameter, unsigned signatures, enum canonical_form form)
{
    for (size_t i = 0; i < COUNT_OF(presigned); i++) {
        if ((signatures >> i & 1) && is_among(parameter, presigned[i].names))
            return true;
    }
    /* `key` often names a file or a row, but Google's API keys are known by their start. */
    return form == CANONICAL_ANONYMOUS &&
           (is_among(parameter, tokens) || text_starts_with(parameter, "key=AIza"));
}

static void append_query(struct buffer *out, struct text query, enum canonical_form form)
{
    unsigned signatures = form == CANONICAL_WHOLE_QUERY ? 0 : signatures_in(query);
    struct digest kept = {0};
    for (struct text parameter; text_split(&query, '&', &parameter);) {
        if (parameter.size && !is_omitted(parameter, signatures, form))
            digest_extend(&kept, parameter);
    }
    char hex[DIGEST_HEX_SIZE];
    if (!digest_equal(kept, (struct digest){0}))
        buffer_printf(out, "?%s", digest_hex(hex, kept));
}

/* To be freed with curl_free; NULL if the URL has no such part. */
static char *part_of(CURLU *url, CURLUPart part, unsigned flags, struct buffer *out)
{
    char *text = NULL;
    out->failed |= curl_url_get(url, part, &text, flags) == CURLUE_OUT_OF_MEMORY;
    return text;
}

static void append_part(struct buffer *out, CURLU *url, const char *before, CURLUPart part,
                        unsigned flags)
{
    char *text = part_of(url, part, flags, out);
    if (text)
        buffer_printf(out, "%s%s", before, text);
    curl_free(text);
}

void canonical_append_url(struct buffer *out, const char *url, enum canonical_form form)
{
    CURLU *parsed = curl_url();
    if (parsed && curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK) {
        size_t start = out->size;
        append_part(out, parsed, "", CURLUPART_SCHEME, 0);
        append_part(out, parsed, "://", CURLUPART_HOST, 0);
        append_part(out, parsed, ":", CURLUPART_PORT,
                    form == CANONICAL_IN_FULL ? CURLU_DEFAULT_PORT : CURLU_NO_DEFAULT_PORT);
        for (size_t i = start; i < out->size; i++)
            out->data[i] = (char)tolower((unsigned char)out->data[i]);
        append_part(out, parsed, "", CURLUPART_PATH, 0);
        char *query = part_of(parsed, CURLUPART_QUERY, 0, out);
        if (query && form == CANONICAL_IN_FULL)
            buffer_printf(out, "?%s", query);
        else if (query)
            append_query(out, text_of(query), form);
        curl_free(query);
    } else {
        out->failed = true;
    }
    curl_url_cleanup(parsed);
}

void canonical_add_server(struct buffer *servers, struct text host, unsigned long port)
{
    bool is_socket = text_starts_with(host, "/") || text_starts_with(host, "@");
    for (size_t i = 0; i < host.size; i++)
        buffer_append_byte(servers,
                           (char)(is_socket ? host.data[i] : tolower((unsigned char)host.data[i])));
    buffer_printf(servers, ":%lu,", port);
}

/* The least of `servers` that sorts after `previous`; empty if there is none. */
static struct text server_after(struct text servers, struct text previous)
{
    struct text next = {0};
    for (struct text server; text_split(&servers, ',', &server);)
        if (text_compare(server, previous) > 0 && (!next.size || text_compare(server, next) < 0))
            next = server;
    return next;
}

void canonical_append_servers(struct buffer *servers, struct buffer *identity)
{
    const char *separator = "";
    for (struct text server = TEXT(""); (server = server_after(buffer_text(servers), server)).size;
         separator = ",") {
        buffer_append_string(identity, separator);
        buffer_append_text(identity, server);
    }
    identity->failed |= servers->failed;
    buffer_free(servers);
}
