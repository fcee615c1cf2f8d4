#include "daemon/settings/identity.h"

#include <stdlib.h>

#include "daemon/settings/known.h"
#include "daemon/source/source.h"
#include "proto/release.h"

static void extend(struct digest *digest, struct text text)
{
    *digest = digest_chain(*digest, digest_of(text));
}

/* This and the next two functions spell a source as state format 1 did. */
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

static bool digest_format_1_location(const struct source_options *source, struct digest *digest,
                                     struct error *err)
{
    if (!source->url)
        return true;
    char *location = source_describe(source);
    if (!location)
        return error_no_memory(err);
    extend(digest, text_of(location));
    free(location);

    if (text_starts_with(text_of(source->url), "s3://"))
        extend(digest, text_of(format_1_endpoint(&source->s3)));
    const char *query = strchr(source->url, '?');
    struct text rest = query ? text_of(query + 1) : (struct text){0};
    for (struct text parameter; text_split(&rest, '&', &parameter);)
        if (!is_credential(parameter))
            extend(digest, parameter);
    return true;
}

/* An identity that cannot be found out stays zeros: the table's polls will report the cause. */
static bool digest_source(struct source_options *source, struct digest *lineage, struct error *err)
{
    struct buffer identity = {0};
    bool identified = source_identify(source, &identity, err);
    if (identified)
        source->identity = digest_of(buffer_text(&identity));
    *lineage = identified ? digest_chain(*lineage, source->identity) : (struct digest){0};
    buffer_free(&identity);
    return identified || err->code != ERROR_OUT_OF_MEMORY;
}

bool table_identify(struct table_settings *table, struct error *err)
{
    struct table_settings usual = table_defaults();
    struct settings_digests *digests = &table->digests;
    struct digest origin = {0};
    if (!fields_digest(table_fields, TRAIT_KEY, table, &usual, &digests->lineage, err) ||
        !digest_source(&table->source, &digests->lineage, err) ||
        !fields_digest(table_fields, TRAIT_SHAPE, table, &usual, &digests->shape, err) ||
        !fields_digest(table_fields, TRAIT_ORIGIN, table, &usual, &origin, err))
        return false;
    digests->binding = digest_chain(digests->lineage, digest_chain(digests->shape, origin));

    /* Any release may have mended a reader, so each one reads every source once more. */
    extend(&digests->reading, TEXT(LOOKUPD_RELEASE));
    if (!fields_digest(table_fields, TRAIT_SHAPE | TRAIT_ALLOWANCE, table, &usual,
                       &digests->format_1_binding, err) ||
        !fields_digest(limit_fields, TRAIT_ALLOWANCE, &table->limits, &usual.limits,
                       &digests->reading, err) ||
        !digest_format_1_location(&table->source, &origin, err))
        return false;
    digests->reading = digest_chain(digests->reading, digests->format_1_binding);
    digests->format_1_binding = digest_chain(digests->format_1_binding, origin);

    digests->whole = digests->lineage;
    for (size_t i = 0; i < table->source.allowed.count; i++)
        extend(&digests->whole, text_of(table->source.allowed.names[i]));
    return fields_digest(table_fields, 0, table, &usual, &digests->whole, err) &&
           fields_digest(limit_fields, 0, &table->limits, &usual.limits, &digests->whole, err);
}
