/* The listening sockets. All zeros is none. */
#pragma once

#include <openssl/types.h>
#include <sys/types.h>

#include "proto/names.h"

enum { ADDRESS_SIZE = 128 };

struct listener {
    int fd;                     /* -1 once closed */
    char address[ADDRESS_SIZE]; /* as bound: 127.0.0.1:7070, [::1]:7070 or unix:PATH */
    bool over_tcp;
    bool over_tls;
    bool beyond_loopback;
    bool inherited;
    ino_t file; /* the socket file that this process made, or 0 */
};

struct listeners {
    struct listener *each;
    size_t count;
    SSL_CTX *tls; /* not owned: what the server starts with, if any of them is over TLS */
};

/* Each address is [tls:]HOST:PORT or unix:PATH. After a failure of either, call listeners_free. */
bool listeners_bind(struct listeners *listeners, struct name_list addresses, struct error *err);

/* Takes over a socket that already listens. Whoever passed it may go on using it afterwards. */
bool listeners_inherit(struct listeners *listeners, int fd, struct error *err);

/* Also removes a socket file of its own making. Safe to repeat. */
void listener_close(struct listener *listener);

void listeners_free(struct listeners *listeners);
