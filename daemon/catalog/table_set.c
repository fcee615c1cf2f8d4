#include "daemon/catalog/table_set.h"

#include <stdlib.h>

struct table_set *table_set_create(struct settings *settings, size_t capacity, struct error *err)
{
    struct table_set *set = allocate(sizeof *set + capacity * sizeof(struct table_member), err);
    if (!set)
        return NULL;
    set->references = 1;
    set->settings = settings_hold(settings);
    return set;
}

/* Where the name is, or would go. */
static size_t place_of(const struct table_set *set, struct text name, bool *found)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = text_compare(set->members[middle].name, name);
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

void table_set_add(struct table_set *set, struct table *table, struct table_settings *settings,
                   bool defined_over_http)
{
    bool found;
    struct text name = text_of(table->name);
    size_t place = place_of(set, name, &found);
    struct table_member *member = &set->members[place];
    memmove(member + 1, member, (set->count++ - place) * sizeof *member);
    *member = (struct table_member){name, table_hold(table), table_settings_hold(settings),
                                    defined_over_http};
}

const struct table_member *table_set_find(const struct table_set *set, struct text name)
{
    bool found = false;
    size_t place = set ? place_of(set, name, &found) : 0;
    return found ? &set->members[place] : NULL;
}

void table_set_release(struct table_set *set)
{
    if (!set || atomic_fetch_sub(&set->references, 1) != 1)
        return;
    for (size_t i = 0; i < set->count; i++) {
        table_release(set->members[i].table);
        table_settings_release(set->members[i].settings);
    }
    settings_release(set->settings);
    free(set);
}
