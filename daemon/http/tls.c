/*
 * OpenSSL reads the socket itself, but writes into a buffer. So its writes never have to be
 * repeated, and all the records of a turn leave in one system call.
 */
#include "daemon/http/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "proto/json_write.h"

/* What the header, the tag and the padding add to a record, with any cipher. */
enum { RECORD_OVERHEAD = 128 };

struct tls_stream {
    SSL *ssl;
    int fd;
    struct buffer output; /* records that the socket has yet to take; freed whenever it is empty */
    size_t encrypted;     /* the caller's bytes that are in those */
    bool has_input;
    bool has_failed; /* OpenSSL allows no further call */
};

static BIO_METHOD *output_method;

static int write_output(BIO *bio, const char *data, int size)
{
    struct buffer *output = BIO_get_data(bio);
    buffer_append(output, data, (size_t)size);
    return output->failed ? -1 : size;
}

static long control_output(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static void create_output_method(void)
{
    output_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "output");
    if (output_method) {
        BIO_meth_set_write(output_method, write_output);
        BIO_meth_set_ctrl(output_method, control_output);
    }
}

struct tls_stream *tls_open(SSL_CTX *context, int fd)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_output_method);
    struct tls_stream *tls = calloc(1, sizeof *tls);
    SSL *ssl = SSL_new(context);
    BIO *output = output_method ? BIO_new(output_method) : NULL;
    if (!tls || !ssl || !output || SSL_set_rfd(ssl, fd) != 1) {
        free(tls);
        SSL_free(ssl);
        BIO_free(output);
        ERR_clear_error();
        return NULL;
    }
    *tls = (struct tls_stream){.ssl = ssl, .fd = fd};
    BIO_set_data(output, &tls->output);
    SSL_set0_wbio(ssl, output);
    SSL_set_accept_state(ssl);
    return tls;
}

void tls_free(struct tls_stream *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    buffer_free(&tls->output);
    free(tls);
}

/* False, with errno set, unless the socket has taken everything. */
static bool flush(struct tls_stream *tls)
{
    if (!tls->output.size)
        return true;
    ssize_t size = send(tls->fd, tls->output.data, tls->output.size, MSG_NOSIGNAL);
    if (size < 0)
        return false;
    buffer_consume(&tls->output, (size_t)size);
    if (!tls->output.size)
        buffer_free(&tls->output);
    errno = EAGAIN;
    return !tls->output.size;
}

static void refuse_plain_http(struct buffer *output)
{
    static const struct error refusal = {ERROR_BAD_REQUEST, "this port speaks TLS; use https://"};
    buffer_clear(output);
    buffer_append_string(output, "HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\n"
                                 "Connection: close\r\n\r\n");
    json_write_error(output, &refusal);
}

static ssize_t fail(struct tls_stream *tls)
{
    if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST)
        refuse_plain_http(&tls->output);
    ERR_clear_error();
    tls->has_failed = true;
    flush(tls);
    errno = EPROTO;
    return -1;
}

ssize_t tls_receive(struct tls_stream *tls, char *room, size_t size)
{
    tls->has_input = false;
    if (tls->has_failed)
        return fail(tls);
    /* Or a client that never reads could make the output grow, by asking for new keys. */
    if (!flush(tls))
        return -1;

    size_t received = 0;
    int status = SSL_ERROR_NONE;
    do {
        size_t piece = 0;
        if (!SSL_read_ex(tls->ssl, room + received, size - received, &piece))
            status = SSL_get_error(tls->ssl, 0);
        received += piece;
    } while (status == SSL_ERROR_NONE && received < size && SSL_has_pending(tls->ssl));

    if (status != SSL_ERROR_NONE && status != SSL_ERROR_WANT_READ &&
        status != SSL_ERROR_ZERO_RETURN)
        return fail(tls);
    flush(tls);
    /* An end that follows data is reported by the next call. */
    tls->has_input =
        status == SSL_ERROR_NONE ? SSL_has_pending(tls->ssl) : status == SSL_ERROR_ZERO_RETURN;
    errno = EAGAIN;
    return received || status == SSL_ERROR_ZERO_RETURN ? (ssize_t)received : -1;
}

static bool encrypt_parts(struct tls_stream *tls, const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    buffer_reserve(&tls->output,
                   size + (count + size / SSL3_RT_MAX_PLAIN_LENGTH) * RECORD_OVERHEAD);
    for (size_t i = 0; i < count; i++)
        if (parts[i].iov_len &&
            !SSL_write_ex(tls->ssl, parts[i].iov_base, parts[i].iov_len, &(size_t){0}))
            return false;
    tls->encrypted = size;
    return true;
}

ssize_t tls_send(struct tls_stream *tls, const struct iovec *parts, size_t count)
{
    if (tls->has_failed || (!tls->encrypted && !encrypt_parts(tls, parts, count)))
        return fail(tls);
    if (!flush(tls))
        return -1;
    size_t sent = tls->encrypted;
    tls->encrypted = 0;
    return (ssize_t)sent;
}

bool tls_finish(struct tls_stream *tls)
{
    if (!tls->has_failed && SSL_is_init_finished(tls->ssl) &&
        !(SSL_get_shutdown(tls->ssl) & SSL_SENT_SHUTDOWN) && SSL_shutdown(tls->ssl) < 0)
        fail(tls);
    return flush(tls) || errno != EAGAIN;
}

bool tls_has_input(const struct tls_stream *tls)
{
    return tls->has_input;
}

bool tls_has_output(const struct tls_stream *tls)
{
    return tls->output.size;
}
