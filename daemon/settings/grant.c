#include "daemon/settings/grant.h"

#include <openssl/crypto.h>

/* Runs in constant time, so that timing reveals neither the bytes nor the length of the token. */
static bool token_matches(const char *token, struct text offered)
{
    size_t size = strlen(token);
    bool same_size = offered.size == size;
    bool same_bytes = CRYPTO_memcmp(token, same_size ? offered.data : token, size) == 0;
    return same_size && same_bytes;
}

/* The last match wins, which is the admin's if token_file and admin_token_file share a token. */
static const struct grant *find_grant(const struct grant_list *grants, struct text offered)
{
    const struct grant *found = NULL;
    for (size_t i = 0; offered.size && i < grants->count; i++)
        for (size_t j = 0; j < grants->each[i].tokens.count; j++)
            if (token_matches(grants->each[i].tokens.names[j], offered))
                found = &grants->each[i];
    return found;
}

bool grant_check(const struct grant_list *grants, struct text token, enum access access,
                 const struct grant **grant, struct error *err)
{
    *grant = find_grant(grants, token);
    if (access == ACCESS_OPEN ||
        (access == ACCESS_READ && (*grant || !grants->reading_needs_token)))
        return true;
    if (access == ACCESS_ADMIN && !grants->has_admin)
        return error_set(err, ERROR_FORBIDDEN,
                         "admin routes are off; set admin_token_file to allow them");
    if (!*grant)
        return error_set(
            err, ERROR_UNAUTHORIZED,
            "%s; send \"Authorization: Bearer TOKEN\" with a token from %s or `tokens`",
            token.size ? "wrong token" : "no token",
            access == ACCESS_ADMIN ? "admin_token_file" : "token_file");
    return (*grant)->admin ||
           error_set(err, ERROR_FORBIDDEN,
                     "this token only reads; this needs one from admin_token_file, or with "
                     "\"admin\": true");
}

/* After a mismatch only the last star needs to take one more byte, so this never recurses. */
static bool pattern_matches(const char *pattern, struct text name)
{
    const char *after_star = NULL;
    size_t star_end = 0;
    for (size_t at = 0; at < name.size;) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = at;
        } else if (*pattern && *pattern == name.data[at]) {
            pattern++;
            at++;
        } else if (after_star) {
            pattern = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool grant_covers(const struct grant *grant, struct text table)
{
    bool covers = !grant_is_narrow(grant);
    for (size_t i = 0; !covers && i < grant->tables.count; i++)
        covers = pattern_matches(grant->tables.names[i], table);
    return covers;
}
