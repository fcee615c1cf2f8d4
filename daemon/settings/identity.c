/* Computes the digests that tell in which ways the settings of two tables are the same. */
#include "daemon/settings/table.h"
#include "daemon/source/source.h"
#include "proto/release.h"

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

/* These lift a refusal even when they are given their defaults, so giving one is a change. */
static void digest_given(const struct table_settings *table, struct digest *digest)
{
    if (table->read.quoting_given)
        digest_extend(digest, TEXT("quoting"));
    if (table->segments.separator_given)
        digest_extend(digest, TEXT("segment_separator"));
    if (table->read.skip_lines_given)
        digest_extend(digest, TEXT("skip_lines"));
}

bool table_settings_digest(struct table_settings *table, struct error *err)
{
    struct table_settings usual = table_defaults();
    struct settings_digests *digests = &table->digests;
    struct digest origin = {0};
    struct digest shape_and_allowance = {0};
    if (table->follow)
        digest_extend(&digests->lineage, TEXT("follow"));
    if (!fields_digest(table_fields, TRAIT_KEY, table, &usual, &digests->lineage, err) ||
        !digest_source(&table->source, &digests->lineage, err) ||
        !fields_digest(table_fields, TRAIT_SHAPE, table, &usual, &digests->shape, err) ||
        !fields_digest(table_fields, TRAIT_ORIGIN, table, &usual, &origin, err))
        return false;
    digests->binding = digest_chain(digests->lineage, digest_chain(digests->shape, origin));

    /* Any release may have mended a reader, so each one reads every source once more. */
    digest_extend(&digests->reading, TEXT(LOOKUPD_RELEASE));
    if (!fields_digest(table_fields, TRAIT_SHAPE | TRAIT_ALLOWANCE, table, &usual,
                       &shape_and_allowance, err) ||
        !fields_digest(limit_fields, TRAIT_ALLOWANCE, &table->limits, &usual.limits,
                       &digests->reading, err) ||
        !source_digest_format_1(&table->source, &origin, err))
        return false;
    digests->reading = digest_chain(digests->reading, shape_and_allowance);
    digests->format_1_binding = digest_chain(shape_and_allowance, origin);

    digests->whole = digests->lineage;
    digest_given(table, &digests->reading);
    digest_given(table, &digests->whole);
    for (size_t i = 0; i < table->source.allowed.count; i++)
        digest_extend(&digests->whole, text_of(table->source.allowed.names[i]));
    return fields_digest(table_fields, 0, table, &usual, &digests->whole, err) &&
           fields_digest(limit_fields, 0, &table->limits, &usual.limits, &digests->whole, err);
}
