#include "daemon/base/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

static bool parse_unix(const char *path, struct address *address, struct error *err)
{
    struct sockaddr_un *local = (struct sockaddr_un *)&address->socket;
    if (!*path || strlen(path) >= sizeof local->sun_path)
        return error_set(err, ERROR_BAD_CONFIG, "a unix socket's path has 1 to %zu bytes, not %s",
                         sizeof local->sun_path - 1, QUOTED(text_of(path)));
    local->sun_family = AF_UNIX;
    memcpy(local->sun_path, path, strlen(path));
    address->size = sizeof *local;
    return true;
}

static bool resolve(struct text host, const char *port, struct address *address, struct error *err)
{
    char name[NI_MAXHOST];
    snprintf(name, sizeof name, "%.*s", (int)host.size, host.data);
    struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int failure = getaddrinfo(name, port, &wanted, &found);
    if (failure)
        return error_set(err, ERROR_BAD_CONFIG, "cannot resolve %s: %s", QUOTED(host),
                         gai_strerror(failure));
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *one = found->ai_next; one; one = one->ai_next)
        if (one->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = one;
    memcpy(&address->socket, chosen->ai_addr, chosen->ai_addrlen);
    address->size = chosen->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

bool address_parse(const char *text, struct address *address, struct error *err)
{
    *address = (struct address){0};
    if (text_starts_with(text_of(text), "unix:"))
        return parse_unix(text + strlen("unix:"), address, err);
    address->is_tls = text_starts_with(text_of(text), "tls:");
    const char *host = text + (address->is_tls ? strlen("tls:") : 0);
    const char *colon = strrchr(host, ':');
    if (!colon || colon == host || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")] ||
        strtoul(colon + 1, NULL, 10) > UINT16_MAX || strchr(text, '/'))
        return error_set(
            err, ERROR_BAD_CONFIG,
            "expected HOST:PORT, such as 127.0.0.1:7070, tls:HOST:PORT or unix:PATH, not %s",
            QUOTED(text_of(text)));
    bool bracketed = host[0] == '[' && colon[-1] == ']';
    return resolve(text_between(host + bracketed, colon - bracketed), colon + 1, address, err);
}

bool address_is_local(const struct address *address)
{
    const struct in_addr *v4 = &((const struct sockaddr_in *)&address->socket)->sin_addr;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)&address->socket)->sin6_addr;
    switch (address->socket.ss_family) {
    case AF_INET:
        return ntohl(v4->s_addr) >> 24 == IN_LOOPBACKNET;
    case AF_INET6:
        return IN6_IS_ADDR_LOOPBACK(v6) ||
               (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
    default:
        return address->socket.ss_family == AF_UNIX;
    }
}
