/*
 * TLS on one connection, behind calls that behave like recv and sendmsg on a socket that does not
 * block. The handshake advances inside them, so it waits for its client as a request does. Only the
 * connection's loop calls these.
 */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <sys/uio.h>

struct tls_stream;

/* NULL without memory. It does not own `fd`. */
struct tls_stream *tls_open(SSL_CTX *context, int fd);
void tls_free(struct tls_stream *tls);

/* Fails with EPROTO if the client breaks the protocol or is refused; it has then been told why. */
ssize_t tls_receive(struct tls_stream *tls, char *room, size_t size);

/* Sends all of the parts or none. After EAGAIN, the next call must offer the same bytes. */
ssize_t tls_send(struct tls_stream *tls, const struct iovec *parts, size_t count);

/* Tells the client that nothing was cut off. False if that waits for room: call it again then. */
bool tls_finish(struct tls_stream *tls);

/* Whether tls_receive has more to give, which the socket will not announce. */
bool tls_has_input(const struct tls_stream *tls);

/* Whether the socket must have room before tls_receive can go on. */
bool tls_has_output(const struct tls_stream *tls);
