/* Each spelling is rewritten as RFC 3339, whose reader then checks the calendar and the offset. */
#include "proto/image/match/written_time.h"

#include <stdio.h>
#include <time.h>

#include "proto/bytes.h"
#include "proto/timestamp.h"

enum { ROOM = 64, FIRST_YEAR = 1900 };

static const char *const date_forms[] = {"%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d",
                                         "%d.%m.%Y", "%d %b %Y",  "%d-%b-%Y",
                                         "%b %d %Y", "%b %d, %Y", NULL};
static const char *const clock_forms[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", NULL};
static const char *const ambiguous_forms[] = {"%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", NULL};

static bool to_string(struct text text, char string[ROOM])
{
    if (!text.size || text.size >= ROOM || memchr(text.data, '\0', text.size))
        return false;
    *bytes_put(string, text) = '\0';
    return true;
}

/* Gives what follows the first form that fits. A year of two digits fits none. */
static const char *take_form(const char *at, const char *const *forms, struct tm *parts)
{
    for (; *forms; forms++) {
        struct tm tried = *parts;
        const char *rest = strptime(at, *forms, &tried);
        if (rest && tried.tm_year + FIRST_YEAR >= 1000) {
            *parts = tried;
            return rest;
        }
    }
    return NULL;
}

/* As seconds, such digits are a moment in 1970 to 1973, and as milliseconds one after 2500. So that
 * few such moments are lost, only likely years count, and open ends such as 99991231. */
static const char *take_digits(const char *string, struct tm *parts)
{
    char form[] = "....-..-.. ..:..:..";
    char *out = form;
    for (const char *digit = string; *digit; *out++ = *digit++)
        out += *out != '.';
    bool is_date = strlen(string) == 8;
    *out = '\0';
    const char *rest = strptime(form, is_date ? "%Y-%m-%d" : "%Y-%m-%d %H:%M:%S", parts);
    int year = parts->tm_year + FIRST_YEAR;
    bool is_open_end = year == 9999 || (parts->tm_mon == 11 && parts->tm_mday == 31);
    return rest && !*rest && year >= FIRST_YEAR && (year < 2200 || is_open_end) ? "" : NULL;
}

enum written_time written_time_read(struct text text, int64_t *moment)
{
    char string[ROOM];
    if (!to_string(text, string))
        return WRITTEN_OTHERWISE;
    struct tm parts = {0};
    bool is_digits = strspn(string, "0123456789") == text.size;
    const char *rest = !is_digits                         ? take_form(string, date_forms, &parts)
                       : written_time_may_be_digits(text) ? take_digits(string, &parts)
                                                          : NULL;
    if (!rest)
        return WRITTEN_OTHERWISE;
    bool is_date = is_digits ? text.size == 8 : !*rest;
    if (*rest && !(strchr("T ,", *rest) && (rest = take_form(rest + 1, clock_forms, &parts))))
        return WRITTEN_WRONGLY;

    /* What remains is a fraction of a second and a zone, if anything. */
    int fraction = (int)strspn(rest, ".0123456789");
    const char *zone = rest + fraction + (rest[fraction] == ' ');
    char standard[2 * ROOM];
    snprintf(standard, sizeof standard, "%04d-%02d-%02dT%02d:%02d:%02d%.*s%s",
             parts.tm_year + FIRST_YEAR, parts.tm_mon + 1, parts.tm_mday, parts.tm_hour,
             parts.tm_min, parts.tm_sec, fraction, rest,
             strcmp(zone, "UTC") == 0 || strcmp(zone, "GMT") == 0 ? "" : zone);
    if (!timestamp_parse(text_of(standard), moment))
        return WRITTEN_WRONGLY;
    return is_date ? WRITTEN_DATE : WRITTEN_TIME;
}

const char *written_time_doubt(struct text text)
{
    char string[ROOM];
    int64_t moment;
    text = text_trim(text);
    if (timestamp_parse_event(text, &moment) && written_time_may_be_serial(moment))
        return "a spreadsheet's number of days, or seconds since 1970";
    if (to_string(text, string) && take_form(string, ambiguous_forms, &(struct tm){0}))
        return "in a column with the day first, or the month";
    return NULL;
}
