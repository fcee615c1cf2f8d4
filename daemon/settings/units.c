#include "daemon/settings/units.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "proto/text.h"

#define SECOND 1000.0
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define GREATEST_DURATION (36500 * DAY)
#define GREATEST_SIZE 0x1p60

struct quantity_unit {
    const char *name;
    double factor;
};

/* A name comes before any that it starts with. Months and years have no fixed length. */
static const struct quantity_unit plain_units[] = {
    {"ms", 1},  {"sec", SECOND}, {"s", SECOND}, {"min", MINUTE}, {"m", MINUTE}, {"h", HOUR},
    {"d", DAY}, {"w", 7 * DAY},  {0},
};
static const struct quantity_unit iso_date_units[] = {{"W", 7 * DAY}, {"D", DAY}, {0}};
static const struct quantity_unit iso_time_units[] = {
    {"H", HOUR}, {"M", MINUTE}, {"S", SECOND}, {0}};
static const struct quantity_unit size_units[] = {
    {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}, {"Ki", 0x1p10},
    {"Mi", 0x1p20},  {"Gi", 0x1p30},  {"Ti", 0x1p40},  {"kB", 1e3},     {"MB", 1e6},
    {"GB", 1e9},     {"TB", 1e12},    {"B", 1},        {"", 1},         {0},
};

/* Takes a number and its unit, and adds their product to `total`. */
static bool take_quantity(const char **at, const struct quantity_unit *units, double *total)
{
    size_t digits = strspn(*at, "0123456789.");
    char *end;
    double number = strtod(*at, &end);
    if (!digits || end != *at + digits)
        return false;
    end += strspn(end, " ");
    for (const struct quantity_unit *unit = units; unit->name; unit++) {
        size_t size = strlen(unit->name);
        if (strncasecmp(end, unit->name, size) == 0) {
            *at = end + size + strspn(end + size, " ");
            *total += number * unit->factor;
            return true;
        }
    }
    return false;
}

static bool take_quantities(const char **at, const struct quantity_unit *units, double *total)
{
    const char *start = *at;
    while (take_quantity(at, units, total))
        continue;
    return *at > start;
}

static bool take_letter(const char **at, char lower)
{
    bool found = (**at | 0x20) == lower;
    *at += found;
    return found;
}

bool duration_parse(const char *text, int64_t *milliseconds)
{
    double total = 0;
    bool found;
    if (take_letter(&text, 'p')) {
        found = take_quantities(&text, iso_date_units, &total);
        if (take_letter(&text, 't'))
            found = take_quantities(&text, iso_time_units, &total);
    } else {
        found = take_quantities(&text, plain_units, &total);
    }
    if (!found || *text || total > GREATEST_DURATION)
        return false;
    *milliseconds = llround(total);
    return true;
}

bool size_parse(const char *text, uint64_t *bytes)
{
    double total = 0;
    if (!take_quantity(&text, size_units, &total) || *text || total > GREATEST_SIZE)
        return false;
    *bytes = (uint64_t)total;
    return true;
}
