#include "daemon/source/url.h"

#include <strings.h>

#include "proto/buffer.h"

static bool ends_in_bad_port(const char *authority, size_t size)
{
    const char *colon = memrchr(authority, ':', size);
    if (!colon || authority[size - 1] == ']')
        return false;
    const char *end = authority + size;
    return colon + 1 == end || colon + 1 + strspn(colon + 1, "0123456789") != end;
}

/* libpq takes ? and # in a password as they stand, and a database's name holds no @. */
static size_t database_user_reach(const char *authority)
{
    size_t to_path = strcspn(authority, "/");
    size_t to_query = strcspn(authority, "?");
    return to_path > to_query ? to_path : to_query;
}

static const char *host_after_user(const char *authority, bool is_database)
{
    const char *host = authority;
    for (;;) {
        size_t size = strcspn(host, "/?#");
        const char *at = memrchr(host, '@', is_database ? database_user_reach(host) : size);
        /* People leave / ? and # unencoded in passwords. */
        if (!at && ends_in_bad_port(host, size))
            at = strchr(host, '@');
        if (!at)
            return host;
        host = at + 1;
    }
}

char *url_without_secrets(const char *url)
{
    const char *separator = url[0] == '/' ? NULL : strstr(url, "://");
    if (!separator)
        return strdup(url);
    const char *authority = separator + strlen("://");
    bool is_database = strncasecmp(url, "postgres", strlen("postgres")) == 0;
    const char *host = host_after_user(authority, is_database);

    struct buffer shown = {0};
    buffer_append_text(&shown, text_between(url, authority));
    /* Outside a database, a user name is often a token. */
    if (host != authority && is_database) {
        buffer_append(&shown, authority, strcspn(authority, ":@?"));
        buffer_append_byte(&shown, '@');
    }
    /* An S3 URL has no query: ? and # are part of the key. */
    bool is_s3 = strncasecmp(url, "s3:", strlen("s3:")) == 0;
    buffer_append(&shown, host, strcspn(host, is_s3 ? "" : "?#"));
    return buffer_detach(&shown);
}

const char *url_without_file_scheme(const char *url)
{
    return text_starts_with(text_of(url), "file:///") ? url + strlen("file://") : url;
}

static struct text without_extension(struct text name)
{
    const char *dot = memrchr(name.data, '.', name.size);
    return dot && dot > name.data ? text_between(name.data, dot) : name;
}

struct text url_table_name(const char *source)
{
    bool has_query = strstr(source, "://") && !text_starts_with(text_of(source), "s3://");
    struct text path = {source, strcspn(source, has_query ? "?#" : "")};
    bool is_folder = text_ends_with(path, "/");
    while (text_ends_with(path, "/"))
        path.size--;
    /* Never the user and password of a URL without a path. */
    const char *end = path.data + path.size;
    const char *start = end;
    while (start > path.data && start[-1] != '/' && !(has_query && start[-1] == '@'))
        start--;
    struct text name = text_between(start, end);
    if (is_folder || text_starts_with(path, "kafka://"))
        return name;
    if (text_ends_with(name, ".gz") || text_ends_with(name, ".zst"))
        name = without_extension(name);
    return without_extension(name);
}
