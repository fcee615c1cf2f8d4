#include "daemon/http/listeners.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/base/address.h"

#define UNIX_SCHEME "unix:"
enum { BACKLOG = 65535 }; /* the kernel lowers it to net.core.somaxconn */

static const char *path_of(const struct address *address)
{
    return ((const struct sockaddr_un *)&address->socket)->sun_path;
}

static bool describe(char out[ADDRESS_SIZE], const struct address *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&address->socket;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&address->socket;
    const char *path = path_of(address);
    char host[INET6_ADDRSTRLEN];
    switch (address->socket.ss_family) {
    case AF_INET:
        inet_ntop(AF_INET, &v4->sin_addr, host, sizeof host);
        snprintf(out, ADDRESS_SIZE, "%s:%u", host, ntohs(v4->sin_port));
        return true;
    case AF_INET6:
        inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof host);
        snprintf(out, ADDRESS_SIZE, "[%s]:%u", host, ntohs(v6->sin6_port));
        return true;
    case AF_UNIX:
        snprintf(out, ADDRESS_SIZE, UNIX_SCHEME "%s%.108s", *path ? "" : "@",
                 *path ? path : path + 1);
        return true;
    default:
        return false;
    }
}

/* Closes `fd` if it fails. */
static struct listener *add(struct listeners *listeners, int fd, struct error *err)
{
    struct listener listener = {.fd = fd};
    struct address bound = {.size = sizeof bound.socket};
    struct listener *each = NULL;
    if (getsockname(fd, (struct sockaddr *)&bound.socket, &bound.size) != 0 ||
        !describe(listener.address, &bound))
        error_format(err, ERROR_BAD_CONFIG, "it is neither a TCP nor a unix socket");
    else if (!(each = realloc(listeners->each, (listeners->count + 1) * sizeof *each)))
        error_format(err, ERROR_OUT_OF_MEMORY, "out of memory");
    if (!each) {
        close(fd);
        return NULL;
    }
    listener.over_tcp = bound.socket.ss_family != AF_UNIX;
    listener.beyond_loopback = !address_is_local(&bound);
    listeners->each = each;
    each[listeners->count] = listener;
    return &each[listeners->count++];
}

/* Without SO_REUSEPORT, so that a second daemon cannot take a share of the port. */
static struct listener *listen_at(struct listeners *listeners, const struct address *address,
                                  int only_v6, struct error *err)
{
    int fd = socket(address->socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0) {
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        if (address->socket.ss_family == AF_INET6)
            setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, sizeof only_v6);
        if (bind(fd, (const struct sockaddr *)&address->socket, address->size) == 0 &&
            listen(fd, BACKLOG) == 0) {
            struct listener *listener = add(listeners, fd, err);
            if (listener)
                listener->over_tls = address->is_tls;
            return listener;
        }
    }
    const char *advice = "; stop the program that listens there, or choose another with --listen";
    error_format(err, ERROR_INTERNAL, "%s%s", strerror(errno), errno == EADDRINUSE ? advice : "");
    if (fd >= 0)
        close(fd);
    return NULL;
}

/* A socket file stays behind when its process is killed. Only then is a connection refused. */
static bool is_abandoned(const struct address *address)
{
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    bool refused = connect(probe, (const struct sockaddr *)&address->socket, address->size) != 0 &&
                   errno == ECONNREFUSED;
    close(probe);
    return refused;
}

static bool bind_unix(struct listeners *listeners, const struct address *address, struct error *err)
{
    struct stat file;
    if (lstat(path_of(address), &file) == 0) {
        if (!S_ISSOCK(file.st_mode))
            return error_set(err, ERROR_INTERNAL, "a file that is not a socket has that name");
        if (is_abandoned(address))
            unlink(path_of(address));
    }
    struct listener *listener = listen_at(listeners, address, false, err);
    if (listener && lstat(path_of(address), &file) == 0)
        listener->file = file.st_ino;
    return listener != NULL;
}

/* [::] takes IPv4 too, unless another address in the list has its port. */
static bool shares_port(struct name_list addresses, const char *text)
{
    size_t count = 0;
    for (size_t i = 0; i < addresses.count; i++)
        count += text_ends_with(text_of(addresses.names[i]), strrchr(text, ':'));
    return count > 1;
}

bool listeners_bind(struct listeners *listeners, struct name_list addresses, struct error *err)
{
    for (size_t i = 0; i < addresses.count; i++) {
        const char *text = addresses.names[i];
        struct address address;
        if (!address_parse(text, &address, err) ||
            (address.socket.ss_family == AF_UNIX
                 ? !bind_unix(listeners, &address, err)
                 : !listen_at(listeners, &address, shares_port(addresses, text), err)))
            return error_wrap(err, "cannot listen on %s", text);
    }
    return true;
}

static int socket_option(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

bool listeners_inherit(struct listeners *listeners, int fd, struct error *err)
{
    if (socket_option(fd, SO_TYPE) != SOCK_STREAM || !socket_option(fd, SO_ACCEPTCONN))
        return error_set(err, ERROR_BAD_CONFIG,
                         "inherited descriptor %d is not a listening stream socket; the socket "
                         "unit needs ListenStream= and Accept=no",
                         fd);
    struct listener *listener = add(listeners, fd, err);
    if (!listener)
        return error_wrap(err, "inherited descriptor %d", fd);
    listener->inherited = true;
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    return true;
}

void listener_close(struct listener *listener)
{
    if (listener->fd < 0)
        return;
    const char *path = listener->address + strlen(UNIX_SCHEME);
    struct stat file;
    /* By now the name may be another daemon's. */
    if (listener->file && lstat(path, &file) == 0 && file.st_ino == listener->file)
        unlink(path);
    close(listener->fd);
    listener->fd = -1;
}

void listeners_free(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++)
        listener_close(&listeners->each[i]);
    free(listeners->each);
    *listeners = (struct listeners){0};
}
