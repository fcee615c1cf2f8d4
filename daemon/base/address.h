/* An address to listen on: HOST:PORT, [IPV6]:PORT, either after "tls:", or unix:PATH. */
#pragma once

#include <sys/socket.h>

#include "proto/error.h"

struct address {
    struct sockaddr_storage socket;
    socklen_t size;
    bool is_tls;
};

/* A host name is resolved, preferring IPv4. Failures are ERROR_BAD_CONFIG. */
bool address_parse(const char *text, struct address *address, struct error *err);

/* Loopback or a unix socket: no other machine can reach it. */
bool address_is_local(const struct address *address);
