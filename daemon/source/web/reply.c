#include "daemon/source/web/reply.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/source/web/link.h"
#include "proto/timestamp.h"

enum { HTTP_CLOCK_TICK_MS = 1000, LONGEST_PAUSE_S = 3600 };

struct validators reply_validators(const struct transfer *transfer)
{
    const char *length = transfer_header(transfer, "Content-Length");
    struct validators found = {.modified_at = transfer_date(transfer, "Last-Modified"),
                               .size = length ? strtoull(length, NULL, 10) : 0};
    const char *etag = transfer_header(transfer, "ETag");
    size_t size = 0;
    while (etag && etag[size] >= ' ' && etag[size] <= '~')
        size++;
    if (etag && !etag[size] && size < ETAG_SIZE)
        memcpy(found.etag, etag, size);
    return found;
}

static int64_t server_time(const struct transfer *transfer)
{
    return transfer_date(transfer, "Date") ?: timestamp_now();
}

int64_t reply_age_ms(const struct transfer *transfer, const struct validators *found)
{
    return server_time(transfer) - found->modified_at;
}

/* nginx writes "SECONDS-SIZE", and Apache "SIZE-MICROSECONDS", in hex. */
bool validators_are_of_file(const struct validators *validators)
{
    const char *quote = strchr(validators->etag, '"');
    if (!quote || !validators->modified_at)
        return false;
    uint64_t seconds = (uint64_t)validators->modified_at / 1000;
    char *rest = NULL;
    uint64_t first = strtoull(quote + 1, &rest, 16);
    return *rest == '-' && (first == seconds || strtoull(rest + 1, NULL, 16) / 1000000 == seconds);
}

/* Dates count whole seconds. Within that second the file can change again and look the same. */
bool reply_can_be_trusted(const struct transfer *transfer, const struct validators *found)
{
    if (found->etag[0] && !validators_are_of_file(found))
        return true;
    return found->modified_at && reply_age_ms(transfer, found) >= HTTP_CLOCK_TICK_MS;
}

int64_t reply_pause_ms(const struct transfer *transfer)
{
    const char *value = transfer_header(transfer, "Retry-After");
    if (!value)
        return 0;
    bool is_number = !value[strspn(value, "0123456789.")];
    int64_t seconds = is_number
                          ? strtoll(value, NULL, 10)
                          : (transfer_date(transfer, "Retry-After") - server_time(transfer)) / 1000;
    if (seconds <= 0)
        return 0;
    return (seconds < LONGEST_PAUSE_S ? seconds : LONGEST_PAUSE_S) * 1000;
}

static bool find_link(const struct transfer *transfer, const char *relation, struct text *target)
{
    const char *value = NULL;
    for (size_t i = 0; (value = transfer_nth_header(transfer, "Link", i)); i++) {
        if (link_find(text_of(value), relation, target))
            return true;
    }
    return false;
}

bool reply_is_page(const struct transfer *transfer, struct buffer *next)
{
    struct text target;
    buffer_clear(next);
    if (!find_link(transfer, "next", &target))
        return find_link(transfer, "first", &target) || find_link(transfer, "last", &target);
    buffer_append_text(next, target);
    buffer_string(next);
    return true;
}

bool reply_is_partial(const struct transfer *transfer)
{
    const char *range = transfer_header(transfer, "Content-Range");
    const char *last = range ? strchr(range, '-') : NULL;
    const char *total = last ? strchr(last, '/') : NULL;
    return total && strtoull(last + 1, NULL, 10) + 1 < strtoull(total + 1, NULL, 10);
}

static bool matches_any(const char *coding, const char *patterns)
{
    return fnmatch(patterns, coding, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

bool reply_check_encoding(const struct transfer *transfer, bool *is_deflated, struct error *err)
{
    /* Uploaders often put a character set or a media type here, which changes no byte. */
    static const char harmless[] = "@(|identity|none|null|binary|[78]bit|aws-chunked|utf*|iso*|"
                                   "*ascii|ansi|latin*|windows*|cp[0-9]*|text|plain|*[/=]*)";
    const char *value = NULL;
    unsigned layers = 0;
    *is_deflated = false;
    for (size_t i = 0; (value = transfer_nth_header(transfer, "Content-Encoding", i)); i++) {
        struct text rest = text_of(value);
        for (struct text piece; text_split(&rest, ',', &piece);) {
            char coding[32];
            piece = text_trim(piece);
            (void)snprintf(coding, sizeof(coding), "%.*s", (int)piece.size, piece.data);
            if (matches_any(coding, harmless))
                continue;
            *is_deflated = strcasecmp(coding, "deflate") == 0;
            /* The sink knows gzip and zstd by their first bytes. */
            if (++layers > 1 || !(*is_deflated || matches_any(coding, "@(gzip|x-gzip|zstd)")))
                return error_set(err, ERROR_BAD_DATA,
                                 "it comes with Content-Encoding %s, which lookupd cannot decode; "
                                 "have it sent plain, or as one of gzip, deflate and zstd",
                                 QUOTED(text_of(value)));
        }
    }
    return true;
}
