#include "daemon/catalog/roster.h"

#include <stdlib.h>

struct roster *roster_create(struct settings *settings, size_t capacity, struct error *err)
{
    struct roster *roster = calloc(1, sizeof *roster + capacity * sizeof(struct member));
    if (!roster) {
        (void)error_no_memory(err);
        return NULL;
    }
    roster->holders = 1;
    roster->settings = settings_hold(settings);
    return roster;
}

/* Where the name is, or would go. */
static size_t place_of(const struct roster *roster, struct text name, bool *found)
{
    size_t low = 0;
    for (size_t high = roster->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = text_compare(roster->members[middle].name, name);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *found = false;
    return low;
}

void roster_add(struct roster *roster, struct table *entry, struct table_settings *settings,
                bool defined_over_http)
{
    bool found;
    struct text name = text_of(entry->name);
    size_t place = place_of(roster, name, &found);
    struct member *member = &roster->members[place];
    memmove(member + 1, member, (roster->count++ - place) * sizeof *member);
    *member =
        (struct member){name, table_hold(entry), table_settings_hold(settings), defined_over_http};
}

const struct member *roster_find(const struct roster *roster, struct text name)
{
    bool found = false;
    size_t place = roster ? place_of(roster, name, &found) : 0;
    return found ? &roster->members[place] : NULL;
}

void roster_release(struct roster *roster)
{
    if (!roster || atomic_fetch_sub(&roster->holders, 1) != 1)
        return;
    for (size_t i = 0; i < roster->count; i++) {
        table_release(roster->members[i].entry);
        table_settings_release(roster->members[i].settings);
    }
    settings_release(roster->settings);
    free(roster);
}
