/*
 * The source and each allowed prefix are first put in one spelling: paths with their symlinks
 * resolved, http(s) URLs as libcurl will read them. A prefix must end where a part of the name
 * ends.
 */
#include "daemon/source/confine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "daemon/source/canonical.h"
#include "daemon/source/url.h"
#include "proto/percent.h"

enum { MAX_DECODINGS = 4, MAX_LINKS = 40 };

static bool refuse(const char *location, struct error *err)
{
    char *shown = url_without_secrets(location);
    error_format(err, ERROR_FORBIDDEN,
                 "%s is not under allow_sources; add its prefix there, or define the table in the "
                 "config file",
                 shown ? QUOTED(text_of(shown)) : "the source");
    free(shown);
    return false;
}

static bool lies_under(const char *name, const char *prefix, const char *boundaries)
{
    size_t size = strlen(prefix);
    if (size == 0 || strncmp(name, prefix, size) != 0)
        return false;
    return name[size] == '\0' || prefix[size - 1] == '/' || strchr(boundaries, name[size]);
}

/* Replaces the last part of `path`, if that is a symlink, by where it points. */
static bool follow_link(char path[PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t size = readlink(path, target, sizeof(target) - 1);
    if (size <= 0)
        return false;
    size_t kept = target[0] == '/' ? 0 : (size_t)(strrchr(path, '/') + 1 - path);
    if (kept + (size_t)size >= PATH_MAX)
        return false;
    memcpy(path + kept, target, (size_t)size);
    path[kept + (size_t)size] = '\0';
    return true;
}

/* Like realpath, but the end of the path need not exist. That end may hold no "..". */
static bool resolve(const char *path, char resolved[PATH_MAX])
{
    char head[PATH_MAX];
    char tail[PATH_MAX] = "";
    if (path[0] != '/' || snprintf(head, sizeof(head), "%s", path) >= PATH_MAX)
        return false;
    for (unsigned links = 0; !realpath(head[0] ? head : "/", resolved);) {
        if (links++ < MAX_LINKS && follow_link(head))
            continue;
        char *last = strrchr(head, '/');
        if (!last || strcmp(last, "/..") == 0 || strlen(last) + strlen(tail) >= PATH_MAX)
            return false;
        size_t size = strcmp(last, "/") == 0 || strcmp(last, "/.") == 0 ? 0 : strlen(last);
        memmove(tail + size, tail, strlen(tail) + 1);
        memcpy(tail, last, size);
        *last = '\0';
    }
    size_t size = tail[0] && strcmp(resolved, "/") == 0 ? 0 : strlen(resolved);
    return (size_t)snprintf(resolved + size, PATH_MAX - size, "%s", tail) < PATH_MAX - size;
}

static bool allows_resolved(const struct source_options *options, const char *resolved)
{
    for (size_t i = 0; i < options->allowed.count; i++) {
        char prefix[PATH_MAX];
        if (resolve(options->allowed.names[i], prefix) && lies_under(resolved, prefix, "/"))
            return true;
    }
    return false;
}

bool confine_path(const struct source_options *options, const char *path, struct error *err)
{
    char resolved[PATH_MAX];
    if (!options->confined || (resolve(path, resolved) && allows_resolved(options, resolved)))
        return true;
    return refuse(path, err);
}

bool confine_opened(const struct source_options *options, int fd, const char *path,
                    struct error *err)
{
    if (!options->confined)
        return true;
    char link[64];
    char opened[PATH_MAX];
    (void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, opened, sizeof(opened) - 1);
    if (size < 0)
        return error_set(err, ERROR_FORBIDDEN, "allow_sources cannot be enforced without /proc");
    opened[size] = '\0';
    return allows_resolved(options, opened) || refuse(path, err);
}

static bool is_web(const char *url)
{
    return strncasecmp(url, "http", strlen("http")) == 0;
}

static bool has_parent_part(struct text path)
{
    for (size_t i = 0; i + 3 <= path.size; i++) {
        const char *at = path.data + i;
        bool starts = (at[0] == '/' || at[0] == '\\') && at[1] == '.' && at[2] == '.';
        if (starts && (i + 3 == path.size || strchr("/\\;", at[3])))
            return true;
    }
    return false;
}

/* Whether a server, or a chain of proxies that each decode once, could find ".." in the path. */
static bool may_hide_parent_part(const char *url)
{
    struct buffer decoded[2] = {{0}};
    struct text path = {url, strcspn(url, is_web(url) ? "?" : "")};
    bool climbs = has_parent_part(path);
    for (unsigned i = 0; i < MAX_DECODINGS && !climbs; i++) {
        struct buffer *out = &decoded[i % 2];
        buffer_clear(out);
        percent_append_decoded(out, path, false);
        path = buffer_text(out);
        climbs = out->failed || has_parent_part(path);
    }
    buffer_free(&decoded[0]);
    buffer_free(&decoded[1]);
    return climbs;
}

/* To be freed; NULL for what cannot be read. */
static char *canonical_copy(const char *url)
{
    if (!is_web(url) || text_ends_with(text_of(url), "://"))
        return strdup(url);
    struct buffer out = {0};
    canonical_append_url(&out, url, CANONICAL_IN_FULL);
    return buffer_detach(&out);
}

static bool url_lies_under(const char *url, const char *prefix)
{
    if (strncasecmp(url, "s3:", strlen("s3:")) == 0)
        return lies_under(url, prefix, "/");
    /* A database URL's query can name another host, so it counts only if allowed as it stands. */
    if (strchr(prefix, '?') || (!is_web(url) && strchr(url, '?')))
        return strcmp(url, prefix) == 0;
    return lies_under(url, prefix, "/?");
}

bool confine_url(const struct source_options *options, const char *url, struct error *err)
{
    if (!options->confined)
        return true;
    char *plain = canonical_copy(url);
    bool allowed = false;
    size_t count = plain && !may_hide_parent_part(plain) ? options->allowed.count : 0;
    for (size_t i = 0; i < count && !allowed; i++) {
        char *prefix = canonical_copy(options->allowed.names[i]);
        allowed = prefix && url_lies_under(plain, prefix);
        free(prefix);
    }
    free(plain);
    return allowed || refuse(url, err);
}

bool confine_source(const struct source_options *options, struct error *err)
{
    if (!options->url)
        return true;
    return options->url[0] == '/' ? confine_path(options, options->url, err)
                                  : confine_url(options, options->url, err);
}
