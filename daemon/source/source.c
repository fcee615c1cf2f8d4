#include "daemon/source/source.h"

#include <stdlib.h>
#include <strings.h>

#include "daemon/runtime/thread_pool.h"
#include "daemon/source/aws/credentials.h"
#include "daemon/source/confine.h"
#include "daemon/source/fetch.h"
#include "daemon/source/url.h"
#include "daemon/source/web/transfer.h"

#define X(scheme) &(scheme),
static const struct source_scheme *const schemes[] = {SCHEMES(X)};
#undef X

static bool has_prefix(const char *url, const char *prefix)
{
    return prefix && strncasecmp(url, prefix, strlen(prefix)) == 0;
}

/* The prefix by which `url` belongs to `scheme`, or NULL. */
static const char *prefix_of(const struct source_scheme *scheme, const char *url)
{
    for (size_t i = 0; i < COUNT_OF(scheme->prefixes); i++)
        if (has_prefix(url, scheme->prefixes[i]))
            return scheme->prefixes[i];
    return has_prefix(url, scheme->alias) ? scheme->alias : NULL;
}

const struct source_scheme *scheme_of_url(const char *url)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (url ? prefix_of(schemes[i], url) != NULL : !schemes[i]->prefixes[0])
            return schemes[i];
    return NULL;
}

const struct source_scheme *scheme_of_setting(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        for (size_t j = 0; j < COUNT_OF(schemes[i]->own_settings); j++)
            if (strcmp(schemes[i]->own_settings[j] ?: "", name) == 0)
                return schemes[i];
    return NULL;
}

static void refuse_unknown_scheme(const char *url, struct error *err)
{
    error_format(err, ERROR_BAD_CONFIG,
                 "no kind of source is called %s; a source is a path, or a URL that starts with",
                 QUOTED(((struct text){url, strcspn(url, ":")})));
    const char *separator = "";
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        const char *const *prefixes = schemes[i]->prefixes;
        for (size_t j = 0; j < COUNT_OF(schemes[i]->prefixes) && strchr(prefixes[j] ?: "", ':');
             j++) {
            error_format(err, ERROR_BAD_CONFIG, "%s%s %s", err->message,
                         i + 1 < COUNT_OF(schemes) ? separator : " or", prefixes[j]);
            separator = ",";
        }
    }
}

static const struct source_driver *driver_of(const char *url, struct error *err)
{
    const struct source_scheme *scheme = scheme_of_url(url);
    if (!scheme)
        refuse_unknown_scheme(url, err);
    else if (!scheme->driver)
        error_format(err, ERROR_BAD_CONFIG,
                     "this build of lookupd lacks %s sources; build it with `make %s=yes`",
                     prefix_of(scheme, url), scheme->build_switch);
    return scheme ? scheme->driver : NULL;
}

bool sources_start(struct error *err)
{
    return web_start(err);
}

void sources_stop(void)
{
    credentials_forget_all();
    web_stop();
}

bool source_check(const struct source_options *options, struct error *err)
{
    if (!confine_source(options, err))
        return false;
    const struct source_driver *driver = driver_of(options->url, err);
    return driver && (!driver->check || driver->check(options, err));
}

struct source *source_open(const struct source_options *options, struct error *err)
{
    const struct source_driver *driver = driver_of(options->url, err);
    if (!driver ||
        !(scheme_of_url(options->url)->confines_each_fetch || confine_source(options, err)))
        return NULL;
    struct source *source = allocate(driver->size, err);
    if (!source)
        return NULL;
    *source = (struct source){.driver = driver, .options = options};
    if (!driver->open || driver->open(source, err))
        return source;
    source_close(source);
    return NULL;
}

enum fetch_result source_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    task_begin_wait();
    enum fetch_result result = source->driver->fetch(source, fetch, err);
    task_end_wait();
    INVARIANT(result != FETCH_DONE || fetch->cursor);
    if (result == FETCH_UNCHANGED)
        source->settling = (struct settling){0};
    return result;
}

void source_close(struct source *source)
{
    if (source && source->driver->close)
        source->driver->close(source);
    free(source);
}

bool source_identify(const struct source_options *options, struct buffer *identity,
                     struct error *err)
{
    const struct source_driver *driver = driver_of(options->url, err);
    return driver && driver->identify(options, identity, err) &&
           (!identity->failed || error_no_memory(err));
}

char *source_describe(const struct source_options *options)
{
    return url_without_secrets(options->url ?: options->inline_text ? "inline text" : "inline map");
}
