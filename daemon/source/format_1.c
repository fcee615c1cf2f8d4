/*
 * Spells a source as state format 1 did, so that a ledger in that format is matched with its table.
 * It describes files that exist already: do not change it, even for a new scheme.
 */
#include <stdlib.h>

#include "daemon/source/source.h"

static const char *format_1_endpoint(const struct s3_options *s3)
{
    const char *choices[] = {s3->endpoint, getenv("AWS_ENDPOINT_URL_S3"),
                             getenv("AWS_ENDPOINT_URL")};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i] && *choices[i])
            return choices[i];
    return "";
}

static bool is_credential(struct text parameter)
{
    static const char *const starts[] = {"password=", "sslpassword=", "X-Amz-", "X-Goog-"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(parameter, starts[i]))
            return true;
    return false;
}

bool source_digest_format_1(const struct source_options *source, struct digest *digest,
                            struct error *err)
{
    if (!source->url)
        return true;
    char *location = source_describe(source);
    if (!location)
        return error_no_memory(err);
    digest_extend(digest, text_of(location));
    free(location);

    if (text_starts_with(text_of(source->url), "s3://"))
        digest_extend(digest, text_of(format_1_endpoint(&source->s3)));
    const char *query = strchr(source->url, '?');
    struct text rest = query ? text_of(query + 1) : (struct text){0};
    for (struct text parameter; text_split(&rest, '&', &parameter);)
        if (!is_credential(parameter))
            digest_extend(digest, parameter);
    return true;
}
