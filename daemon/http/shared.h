/* The state that all event loops of one server share. */
#pragma once

#include <openssl/types.h>

#include "daemon/http/exchange.h"
#include "daemon/runtime/thread_pool.h"

/* The most that one connection reads, or writes, before the others have their turn. */
enum { TURN_BYTES = 64 << 10 };

struct server_shared {
    struct http_handler handler;
    struct {
        _Atomic uint64_t head;
        _Atomic uint64_t body;
        _Atomic uint64_t buffered;
        _Atomic int64_t head_timeout_ms;
        _Atomic int64_t idle_ms;
    } limits;
    atomic_bool draining;

    pthread_mutex_t tls_lock; /* held only to replace the context, or to open a stream with it */
    SSL_CTX *tls;             /* a reference, or NULL */

    struct thread_pool blocking;
    struct thread_pool background;
    _Atomic uint64_t buffered; /* charged by all exchanges together */
};
