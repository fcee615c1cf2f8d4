#include "daemon/source/files/managed.h"

#include <ctype.h>

/* Where metadata/v3.metadata.json or metadata/00003-UUID.metadata.json starts in a name, or NULL.
 */
static const char *find_iceberg_sign(const char *name)
{
    const char *file = strstr(name, ".metadata.json") ? strrchr(name, '/') : NULL;
    if (!file || !isdigit((unsigned char)file[file[1] == 'v' ? 2 : 1]) ||
        !text_ends_with(text_between(name, file), "metadata"))
        return NULL;
    const char *sign = file - strlen("metadata");
    return sign == name || sign[-1] == '/' ? sign : NULL;
}

static bool refuse(struct text folder, const char *sign, struct error *err)
{
    if (*sign == '_')
        return error_set(err, ERROR_BAD_DATA,
                         "its folder %s is a Delta table; point `source` at that folder, or leave "
                         "it out with `match`",
                         QUOTED(folder));
    return error_set(err, ERROR_BAD_DATA,
                     "%s%s is %s table, which cannot be read, and whose files alone may hold "
                     "deleted rows; export its rows as Parquet, or write it as a Delta table",
                     folder.size ? "its folder " : "it", folder.size ? QUOTED(folder) : "",
                     *sign == '.' ? "a Hudi" : "an Iceberg");
}

bool managed_check(const struct listing *listing, const struct source_plan *plan, struct error *err)
{
    struct text checked = {0};
    for (size_t i = 0; !listing->is_single && i < listing->count; i++) {
        const char *name = listing->entries[i].file.name;
        const char *sign = listing_find_table_sign(name) ?: find_iceberg_sign(name);
        if (!sign || (checked.data && text_equal(checked, text_between(name, sign))))
            continue;
        checked = text_between(name, sign);
        for (size_t file = 0; file < plan->count; file++)
            if (strncmp(plan->files[file].name, name, checked.size) == 0)
                return refuse(checked, sign, err);
    }
    return true;
}
