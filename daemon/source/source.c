#include "daemon/source/source.h"

#include <strings.h>

#include "daemon/source/aws/credentials.h"
#include "daemon/source/confine.h"
#include "daemon/source/schemes.h"
#include "daemon/source/url.h"
#include "daemon/source/web/transfer.h"

#ifdef WITH_POSTGRESQL
#define POSTGRESQL_SCHEME (&postgresql_scheme)
#else
#define POSTGRESQL_SCHEME NULL
#endif
#ifdef WITH_KAFKA
#define KAFKA_SCHEME (&kafka_scheme)
#else
#define KAFKA_SCHEME NULL
#endif

static const struct {
    const char *start;
    const struct source_scheme *scheme;
    const char *build_switch;
} schemes[] = {
    {"/", &local_scheme, NULL},
    {"s3://", &s3_scheme, NULL},
    {"http://", &http_scheme, NULL},
    {"https://", &http_scheme, NULL},
    {"postgresql://", POSTGRESQL_SCHEME, "WITH_POSTGRESQL"},
    {"postgres://", POSTGRESQL_SCHEME, "WITH_POSTGRESQL"},
    {"kafka://", KAFKA_SCHEME, "WITH_KAFKA"},
};

static const struct source_scheme *scheme_for(const char *url, struct error *err)
{
    if (!url)
        return &inline_scheme;
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        if (strncasecmp(url, schemes[i].start, strlen(schemes[i].start)) != 0)
            continue;
        if (!schemes[i].scheme)
            error_format(err, ERROR_BAD_CONFIG,
                         "this build of lookupd lacks %s sources; build it with `make %s=yes`",
                         schemes[i].start, schemes[i].build_switch);
        return schemes[i].scheme;
    }
    error_format(err, ERROR_BAD_CONFIG,
                 "no kind of source is called %s; a source is a path, or a URL that starts with "
                 "s3://, http://, https://, postgresql:// or kafka://",
                 QUOTED(((struct text){url, strcspn(url, ":")})));
    return NULL;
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
    if (options->url && !confine_source(options, err))
        return false;
    const struct source_scheme *scheme = scheme_for(options->url, err);
    return scheme && scheme->check(options, err);
}

struct source *source_open(const struct source_options *options, struct error *err)
{
    const struct source_scheme *scheme = scheme_for(options->url, err);
    if (!scheme)
        return NULL;
    /* Where a path leads can change, so a local source checks at each fetch. */
    if (options->url && scheme != &local_scheme && !confine_source(options, err))
        return NULL;
    return scheme->open(options, err);
}

enum fetch_result source_fetch(struct source *source, struct fetch *fetch, struct error *err)
{
    return source->scheme->fetch(source, fetch, err);
}

void source_close(struct source *source)
{
    if (source)
        source->scheme->close(source);
}

bool source_identify(const struct source_options *options, struct buffer *identity,
                     struct error *err)
{
    const struct source_scheme *scheme = scheme_for(options->url, err);
    return scheme && scheme->identify(options, identity, err) &&
           (!identity->failed || error_no_memory(err));
}

char *source_describe(const struct source_options *options)
{
    return options->url ? url_without_secrets(options->url) : strdup("inline map");
}
