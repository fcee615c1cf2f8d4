#include "daemon/api/reach.h"

#include "daemon/source/confine.h"

static bool lies_under(const char *url, struct name_list prefixes)
{
    struct source_options source = {.url = url, .confined = true, .allowed = prefixes};
    return confine_source(&source, &(struct error){0});
}

/* Whether reading at `url` could give the data of a table that the token does not cover. */
static bool reaches_other_tables(const struct grant *grant, const char *url,
                                 const struct table_status *statuses, size_t count)
{
    bool reaches = false;
    for (size_t i = 0; i < count; i++) {
        const struct table_settings *table = statuses[i].settings;
        const char *places[] = {table->source.url, statuses[i].source, table->publish};
        bool is_own = grant_covers(grant, text_of(table->name));
        if (is_own && places[0] && strcmp(places[0], url) == 0)
            return false;
        for (size_t j = 0; !is_own && j < COUNT_OF(places); j++)
            reaches |= places[j] && (lies_under(url, (struct name_list){&places[j], 1}) ||
                                     lies_under(places[j], (struct name_list){&url, 1}));
    }
    return reaches;
}

bool reach_check(struct call *call, const char *url)
{
    const struct grant *grant = call->query.grant;
    bool allowed = true;
    if (url && grant->allow_sources.count) {
        allowed = lies_under(url, grant->allow_sources);
    } else if (url && grant_is_narrow(grant)) {
        struct table_status *statuses;
        size_t count;
        if (!catalog_statuses(call->catalog, NULL, &statuses, &count, &call->err))
            return false;
        allowed = !reaches_other_tables(grant, url, statuses, count);
        catalog_statuses_free(statuses, count);
    }
    return allowed ||
           error_set(&call->err, ERROR_FORBIDDEN,
                     "this token may not read that source; add it to the token's allow_sources");
}
