#include "daemon/api/access.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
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

/* Runs in constant time, so that timing reveals neither the bytes nor the length of the token. */
static bool token_matches(const char *token, struct text offered)
{
    if (!token)
        return false;
    size_t size = strlen(token);
    bool same_size = offered.size == size;
    bool same_bytes = CRYPTO_memcmp(token, same_size ? offered.data : token, size) == 0;
    return same_size && same_bytes;
}

static bool check_token(const struct settings *settings, struct http_exchange *exchange,
                        enum access access, struct error *err)
{
    struct text offered = bearer_token(http_request(exchange)->authorization);
    bool admin = token_matches(settings->admin_token, offered);
    bool reader = token_matches(settings->token, offered);
    if (admin || (reader && access == ACCESS_READ))
        return true;
    http_add_header(exchange, "WWW-Authenticate",
                    reader ? TEXT("Bearer realm=\"lookupd\", error=\"insufficient_scope\"")
                           : TEXT("Bearer realm=\"lookupd\""));
    if (reader)
        return error_set(err, ERROR_FORBIDDEN,
                         "this token only reads; changes need the one in admin_token_file");
    return error_set(err, ERROR_UNAUTHORIZED,
                     "%s; send \"Authorization: Bearer TOKEN\" with the token in %s",
                     offered.size ? "wrong token" : "no token",
                     access == ACCESS_ADMIN ? "admin_token_file" : "token_file");
}

bool access_check(const struct settings *settings, struct http_exchange *exchange,
                  enum access access, struct error *err)
{
    const struct http_request *request = http_request(exchange);
    if (!settings->token && !settings->public && request->over_tcp && request->host.data &&
        !host_is_safe(request->host))
        return error_set(err, ERROR_FORBIDDEN,
                         "Host %s is neither localhost nor an IP address; to serve other names, "
                         "set token_file or \"public\": true",
                         QUOTED(request->host));
    if (access == ACCESS_OPEN || (access == ACCESS_READ && !settings->token))
        return true;
    if (access == ACCESS_ADMIN && !settings->admin_token)
        return error_set(err, ERROR_FORBIDDEN,
                         "changes over HTTP are off; set admin_token_file to allow them");
    return check_token(settings, exchange, access, err);
}
