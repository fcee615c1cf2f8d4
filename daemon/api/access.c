#include "daemon/api/access.h"

#include <arpa/inet.h>
#include <strings.h>

static bool is_address(int family, struct text text)
{
    char string[INET6_ADDRSTRLEN];
    struct in6_addr address;
    if (text.size >= sizeof(string))
        return false;
    memcpy(string, text.data, text.size);
    string[text.size] = '\0';
    return inet_pton(family, string, &address) == 1;
}

static struct text without_port(struct text host)
{
    size_t size = host.size;
    while (size && host.data[size - 1] >= '0' && host.data[size - 1] <= '9')
        size--;
    return size && host.data[size - 1] == ':' ? (struct text){host.data, size - 1} : host;
}

/* Guards against DNS rebinding: a web page can point a name of its own at loopback, but its
 * requests then carry that name as their Host. */
static bool host_is_safe(struct text host)
{
    host = without_port(host);
    if (text_equal(host, TEXT("127.0.0.1")))
        return true;
    if (text_equal_ignoring_case(host, TEXT("localhost")))
        return true;
    if (host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        return is_address(AF_INET6, (struct text){host.data + 1, host.size - 2});
    return is_address(AF_INET, host);
}

static struct text bearer_token(struct text authorization)
{
    const struct text scheme = TEXT("Bearer ");
    if (authorization.size < scheme.size ||
        strncasecmp(authorization.data, scheme.data, scheme.size) != 0)
        return TEXT("");
    return text_trim(
        text_between(authorization.data + scheme.size, authorization.data + authorization.size));
}

bool access_check(const struct settings *settings, struct http_exchange *exchange,
                  enum access access, const struct grant **grant, struct error *err)
{
    const struct http_request *request = http_request(exchange);
    const struct grant_list *grants = &settings->grants;
    /* Over TLS, the browser has already refused a name that is not on the certificate. */
    if (!grants->reading_needs_token && !settings->public && request->over_tcp &&
        !request->over_tls && request->host.data && !host_is_safe(request->host))
        return error_set(err, ERROR_FORBIDDEN,
                         "Host %s is neither localhost nor an IP address; to serve other names, "
                         "set token_file or \"public\": true",
                         QUOTED(request->host));
    if (grant_check(grants, bearer_token(request->authorization), access, grant, err))
        return true;
    if (access != ACCESS_ADMIN || grants->has_admin)
        http_add_header(exchange, "WWW-Authenticate",
                        *grant ? TEXT("Bearer realm=\"lookupd\", error=\"insufficient_scope\"")
                               : TEXT("Bearer realm=\"lookupd\""));
    return false;
}
