#include "daemon/source/aws/service.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/aws/sigv4.h"
#include "daemon/source/aws/xml.h"
#include "proto/timestamp.h"
#include "proto/utf8.h"

static void sign(const struct aws_call *call, const char *host, const char *path,
                 struct web_request *request)
{
    char hash[SHA256_HEX_SIZE] = "";
    char time[SIGV4_TIME_SIZE];
    request->failed |= !sigv4_hash(hash, call->body.data ? call->body : TEXT(""));
    sigv4_time(time, timestamp_now() + call->clock_offset_ms);

    struct string_pair headers[5] = {
        {"host", host}, {"x-amz-content-sha256", hash}, {"x-amz-date", time}};
    size_t count = 3;
    if (call->requester_pays)
        headers[count++] = (struct string_pair){"x-amz-request-payer", "requester"};
    if (call->keys->token)
        headers[count++] = (struct string_pair){"x-amz-security-token", call->keys->token};
    for (size_t i = 0; i < count; i++)
        web_request_add_header(request, i == 0 ? "Host" : headers[i].name, headers[i].value);

    struct buffer authorization = {0};
    sigv4_append_authorization(&authorization, &(struct sigv4_request){
                                                   .method = call->method ?: "GET",
                                                   .path = path,
                                                   .query = call->query,
                                                   .headers = {headers, count},
                                                   .payload_hash = hash,
                                                   .time = time,
                                                   .region = call->region,
                                                   .service = call->service,
                                                   .key_id = call->keys->id,
                                                   .secret = call->keys->secret,
                                               });
    if (buffer_string(&authorization))
        web_request_add_header(request, "Authorization", authorization.data);
    else
        request->failed = true;
    buffer_free(&authorization);
}

void aws_call_write(const struct aws_call *call, struct web_request *request)
{
    request->method = call->method;
    request->body = call->body;
    buffer_printf(&request->url, "%s%s", call->endpoint, call->path);
    if (call->keys && buffer_string(&request->url)) {
        const char *authority = strstr(request->url.data, "://") + strlen("://");
        size_t size = strcspn(authority, "/");
        char *host = strndup(authority, size);
        if (host)
            sign(call, host, authority + size, request);
        else
            request->failed = true;
        free(host);
    }
    if (call->query[0])
        buffer_printf(&request->url, "?%s", call->query);
}

struct aws_refusal aws_refusal_of(const struct download *download, const struct aws_keys *keys)
{
    struct aws_refusal refusal = {0};
    char *code = xml_find(buffer_text(&download->reply), "Code");
    char *message = xml_find(buffer_text(&download->reply), "Message");
    if (code && aws_is_word(code) && !keys_appear_in(keys, code))
        (void)snprintf(refusal.code, sizeof(refusal.code), "%s", code);
    /* AWS's message names who was denied what, but a server may also echo the request in it. */
    bool telling = message && message[0] && !keys_appear_in(keys, message) &&
                   !strstr(message, "Signature=") && !strchr(message, '\n');
    (void)snprintf(refusal.summary, sizeof(refusal.summary), "HTTP %ld%s%s%s%s",
                   download->transfer.status, refusal.code[0] ? " " : "", refusal.code,
                   telling ? ": " : "", telling ? message : "");
    refusal.summary[utf8_valid_prefix(text_of(refusal.summary))] = '\0';
    free(code);
    free(message);
    return refusal;
}
