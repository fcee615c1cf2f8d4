#include "client/lib/local/offer.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/lib/client.h"
#include "proto/number.h"
#include "proto/timestamp.h"

enum {
    TICK_MS = 100,
    BRIEF_MS = 250,
    CLAIM_MS = 5000,
    RETRY_SOON_MS = 1000,
    RETRY_LATER_MS = 10000,
};

/* One connection, with one message each way. */
struct socket_call {
    const struct lookup_options *options; /* for `cancelled`; may be NULL */
    int64_t deadline;
    int fd;
};

static bool worth_repeating(const struct socket_call *call)
{
    const struct lookup_options *options = call->options;
    return (errno == EAGAIN || errno == EINTR) && monotonic_ms() < call->deadline &&
           !(options && options->cancelled && options->cancelled(options->context));
}

static bool call_send(struct socket_call *call, const struct share_address *address,
                      const void *message, size_t size)
{
    static const struct timeval tick = {.tv_usec = TICK_MS * 1000L};
    call->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (call->fd < 0)
        return false;
    setsockopt(call->fd, SOL_SOCKET, SO_SNDTIMEO, &tick, sizeof tick);
    setsockopt(call->fd, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof tick);
    int refused;
    do
        refused = connect(call->fd, (const struct sockaddr *)&address->socket, address->size);
    while (refused && worth_repeating(call));
    if (!refused && send(call->fd, message, size, MSG_NOSIGNAL) == (ssize_t)size)
        return true;
    close(call->fd);
    return false;
}

static ssize_t call_finish(struct socket_call *call, struct msghdr *reply)
{
    ssize_t size;
    do
        size = recvmsg(call->fd, reply, MSG_CMSG_CLOEXEC);
    while (size < 0 && worth_repeating(call));
    close(call->fd);
    return size;
}

void report_send(const struct share_address *address, const void *report, size_t size)
{
    struct socket_call call = {.deadline = monotonic_ms() + BRIEF_MS};
    if (call_send(&call, address, report, size))
        call_finish(&call, &(struct msghdr){0});
}

void offer_close(struct received_offer *received)
{
    while (received->descriptor_count)
        close(received->descriptors[--received->descriptor_count]);
}

static void receive_offer(struct socket_call *call, struct text proof,
                          struct received_offer *received)
{
    struct share_offer *offer = &received->offer;
    alignas(struct cmsghdr) char control[CMSG_LEN(sizeof received->descriptors)];
    struct msghdr reply = {.msg_iov = &(struct iovec){offer, sizeof *offer},
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof control};
    ssize_t size = call_finish(call, &reply);
    const struct cmsghdr *rights = size >= 0 ? CMSG_FIRSTHDR(&reply) : NULL;
    if (!rights || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS)
        return;
    received->descriptor_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    memcpy(received->descriptors, CMSG_DATA(rights), received->descriptor_count * sizeof(int));
    if (size != sizeof *offer || reply.msg_flags & (MSG_TRUNC | MSG_CTRUNC) ||
        !text_equal(proof, (struct text){offer->proof.hex, sizeof offer->proof.hex}) ||
        !offer->layer_count || received->descriptor_count != 1 + offer->layer_count ||
        !memchr(offer->version, '\0', sizeof offer->version))
        offer_close(received);
}

static int number_in(struct text answer, const char *name, int otherwise)
{
    enum { MOST_DIGITS = 9 };
    struct scanned value;
    return answer_member(answer, name, &value) && number_is_plain(value.text) &&
                   value.text.size <= MOST_DIGITS
               ? (int)strtol(value.text.data, NULL, 10)
               : otherwise;
}

static void claim(struct lookup_client *client, int64_t patience_ms,
                  struct received_offer *received)
{
    struct text answer = buffer_text(&client->response);
    struct scanned name, ticket, proof;
    struct share_claim message = {.message = SHARE_CLAIM};
    if (number_in(answer, "protocol", 0) != SHARE_PROTOCOL)
        return;
    received->retry_ms = number_in(answer, "retry_ms", RETRY_LATER_MS);
    if (!answer_member(answer, "socket", &name) || !answer_member(answer, "proof", &proof) ||
        !answer_member(answer, "ticket", &ticket) || ticket.text.size != sizeof message.ticket)
        return;
    memcpy(&message.ticket, ticket.text.data, sizeof message.ticket);

    struct socket_call call = {&client->options, monotonic_ms() + patience_ms, -1};
    struct share_address *address = &received->address;
    const char *url = client->name.data;
    if ((share_address_abstract(address, name.text) &&
         call_send(&call, address, &message, sizeof message)) ||
        (text_starts_with(text_of(url), "unix:") &&
         share_address_beside(address, url + strlen("unix:")) &&
         call_send(&call, address, &message, sizeof message))) {
        received->retry_ms = RETRY_SOON_MS;
        receive_offer(&call, proof.text, received);
    }
}

/* A refusal of this table, version or token says nothing about the next call. Any other is from an
 * older daemon, or from something in between. */
static int retry_after(struct lookup_client *client, enum lookup_status status)
{
    long http_status = 0;
    curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &http_status);
    return status == LOOKUP_NO_TABLE || status == LOOKUP_VERSION_GONE || http_status == 400 ||
                   http_status == 401
               ? 0
               : RETRY_LATER_MS;
}

enum lookup_status offer_fetch(struct lookup_client *client, const struct lookup_query *query,
                               bool patience, struct received_offer *received)
{
    *received = (struct received_offer){.retry_ms = RETRY_LATER_MS};
    struct lookup_query whole = *query;
    whole.column = NULL;
    target_set(&client->target, "/v1/tables/", &whole, "/share");
    struct lookup_request request = {.method = "POST", .target = buffer_string(&client->target)};
    if (!request.target)
        return client_no_memory(client);

    /* The last response stays whole, since the caller's keys may lie in it. */
    struct buffer last_response = client->response;
    struct lookup_options options = client->options;
    client->response = (struct buffer){0};
    if (!patience) {
        client->options.timeout_ms = BRIEF_MS;
        client->options.retry_ms = -1;
    }
    enum lookup_status status = lookup_send(client, &request, NULL);
    if (status)
        received->retry_ms = retry_after(client, status);
    else
        claim(client, patience ? CLAIM_MS : BRIEF_MS, received);
    buffer_free(&client->response);
    client->response = last_response;
    client->options = options;
    return status;
}
