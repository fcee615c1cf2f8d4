#include "daemon/source/files/match.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Steps for one name: plenty for a sane pattern, and milliseconds for one that backtracks. */
#define STEP_LIMIT 200000

static pcre2_code *compile(const char *pattern, struct error *err)
{
    int problem = 0;
    PCRE2_SIZE offset = 0;
    uint32_t flags = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, flags, &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR cause[128];
        pcre2_get_error_message(problem, cause, sizeof(cause));
        error_format(err, ERROR_BAD_CONFIG, "`match` %s is no regular expression: %s%s",
                     QUOTED(text_of(pattern)), (const char *)cause,
                     pattern[0] == '*' ? "; for any text write .* in place of *" : "");
    }
    return code;
}

bool match_check(const char *pattern, struct error *err)
{
    if (!pattern)
        return true;
    pcre2_code *code = compile(pattern, err);
    bool valid = code != NULL;
    pcre2_code_free(code);
    return valid;
}

bool match_filter(const char *pattern, struct listing *listing, struct error *err)
{
    if (!pattern)
        return true;
    pcre2_code *code = compile(pattern, err);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    bool ok = code && ((data && context) || error_no_memory(err));
    if (ok)
        pcre2_set_match_limit(context, STEP_LIMIT);
    for (size_t i = 0; ok && i < listing->count; i++) {
        struct listed_file *entry = &listing->entries[i];
        if (entry->role != ROLE_DATA)
            continue;
        struct text name = text_of(entry->file.name);
        int result = pcre2_match(code, (PCRE2_SPTR)name.data, name.size, 0, 0, data, context);
        if (result == PCRE2_ERROR_NOMATCH)
            entry->role = ROLE_NONE;
        else if (result < 0)
            ok = error_set(err, ERROR_BAD_CONFIG, "`match` takes too long on %s; simplify it",
                           QUOTED(name));
    }
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    pcre2_code_free(code);
    return ok;
}

bool match_name(const char *pattern, const char *name, bool *fits, struct error *err)
{
    struct listing listing = {0};
    listing_set_single(&listing, &(struct source_file){.name = name, .stamp = ""});
    bool ok = match_filter(pattern, &listing, err);
    *fits = listing.entries->role == ROLE_DATA;
    return ok;
}
