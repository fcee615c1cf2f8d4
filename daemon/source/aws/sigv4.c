#include "daemon/source/aws/sigv4.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "proto/percent.h"

enum { DATE_SIZE = 8 };

static const char *to_hex(char out[SHA256_HEX_SIZE], const unsigned char *digest)
{
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++)
        (void)snprintf(out + 2 * i, 3, "%02x", digest[i]);
    return out;
}

const char *sigv4_hash(char out[SHA256_HEX_SIZE], struct text payload)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)payload.data, payload.size, digest) ? to_hex(out, digest)
                                                                             : NULL;
}

const char *sigv4_time(char out[SIGV4_TIME_SIZE], int64_t moment)
{
    time_t seconds = (time_t)(moment / 1000);
    struct tm parts;
    if (!gmtime_r(&seconds, &parts) || !strftime(out, SIGV4_TIME_SIZE, "%Y%m%dT%H%M%SZ", &parts))
        memset(out, 0, SIGV4_TIME_SIZE);
    return out;
}

/* The order is that of the encoded names, in which % comes before all that needs no encoding. */
static int rank_of(unsigned char byte)
{
    bool is_unreserved = isalnum(byte) || (byte && strchr("-._~", byte));
    return is_unreserved ? UCHAR_MAX + byte : byte;
}

static int compare_names(const void *a, const void *b)
{
    const char *first = ((const struct string_pair *)a)->name;
    const char *second = ((const struct string_pair *)b)->name;
    size_t same = 0;
    while (first[same] && first[same] == second[same])
        same++;
    return rank_of((unsigned char)first[same]) - rank_of((unsigned char)second[same]);
}

void sigv4_append_query(struct buffer *out, struct string_pair *parameters, size_t count)
{
    qsort(parameters, count, sizeof(*parameters), compare_names);
    const char *separator = "";
    for (size_t i = 0; i < count; i++) {
        if (!parameters[i].value)
            continue;
        buffer_append_string(out, separator);
        percent_append_encoded(out, text_of(parameters[i].name), false);
        buffer_append_byte(out, '=');
        percent_append_encoded(out, text_of(parameters[i].value), false);
        separator = "&";
    }
}

static void append_header_names(struct buffer *out, struct pair_list headers)
{
    for (size_t i = 0; i < headers.count; i++)
        buffer_printf(out, "%s%s", i ? ";" : "", headers.pairs[i].name);
}

static void append_canonical(struct buffer *out, const struct sigv4_request *request)
{
    buffer_printf(out, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < request->headers.count; i++) {
        buffer_printf(out, "%s:", request->headers.pairs[i].name);
        struct text value = text_trim(text_of(request->headers.pairs[i].value));
        for (size_t j = 0; j < value.size; j++) {
            if (value.data[j] != ' ' || value.data[j - 1] != ' ')
                buffer_append_byte(out, value.data[j]);
        }
        buffer_append_byte(out, '\n');
    }
    buffer_append_byte(out, '\n');
    append_header_names(out, request->headers);
    buffer_printf(out, "\n%s", request->payload_hash);
}

static void append_scope(struct buffer *out, const struct sigv4_request *request)
{
    buffer_printf(out, "%.*s/%s/%s/aws4_request", DATE_SIZE, request->time, request->region,
                  request->service);
}

/* Each step's HMAC is the key of the next. */
static bool sign(const struct sigv4_request *request, struct text message,
                 char signature[SHA256_HEX_SIZE])
{
    const struct text steps[] = {{request->time, DATE_SIZE},
                                 text_of(request->region),
                                 text_of(request->service),
                                 TEXT("aws4_request"),
                                 message};
    struct buffer first_key = {0};
    buffer_printf(&first_key, "AWS4%s", request->secret);
    struct text key = buffer_text(&first_key);
    unsigned char digests[COUNT_OF(steps)][SHA256_DIGEST_LENGTH];
    bool ok = !first_key.failed;
    for (size_t i = 0; ok && i < COUNT_OF(steps); i++) {
        ok = HMAC(EVP_sha256(), key.data, (int)key.size, (const unsigned char *)steps[i].data,
                  steps[i].size, digests[i], NULL) != NULL;
        key = (struct text){(const char *)digests[i], SHA256_DIGEST_LENGTH};
    }
    buffer_free(&first_key);
    return ok && to_hex(signature, digests[COUNT_OF(steps) - 1]);
}

void sigv4_append_authorization(struct buffer *out, const struct sigv4_request *request)
{
    struct buffer text = {0};
    char hash[SHA256_HEX_SIZE] = "";
    char signature[SHA256_HEX_SIZE] = "";
    append_canonical(&text, request);
    bool ok = !text.failed && sigv4_hash(hash, buffer_text(&text));

    buffer_clear(&text);
    buffer_printf(&text, "AWS4-HMAC-SHA256\n%s\n", request->time);
    append_scope(&text, request);
    buffer_printf(&text, "\n%s", hash);
    ok = ok && !text.failed && sign(request, buffer_text(&text), signature);
    buffer_free(&text);

    buffer_printf(out, "AWS4-HMAC-SHA256 Credential=%s/", request->key_id);
    append_scope(out, request);
    buffer_append_string(out, ", SignedHeaders=");
    append_header_names(out, request->headers);
    buffer_printf(out, ", Signature=%s", signature);
    out->failed |= !ok;
}
