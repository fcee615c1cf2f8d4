#include "daemon/source/files/managed.h"

#include <ctype.h>
#include <stdlib.h>

#include "daemon/source/delta/log_files.h"

/* Finds metadata/v3.metadata.json or metadata/00003-UUID.metadata.json in a name, or gives NULL. */
static const char *find_iceberg_sign(const char *name)
{
    const char *file = strstr(name, ".metadata.json") ? strrchr(name, '/') : NULL;
    if (!file || !isdigit((unsigned char)file[file[1] == 'v' ? 2 : 1]) ||
        !text_ends_with(text_between(name, file), "metadata"))
        return NULL;
    const char *sign = file - strlen("metadata");
    return sign == name || sign[-1] == '/' ? sign : NULL;
}

static const char *find_sign(const char *name)
{
    return listing_find_table_sign(name) ?: find_iceberg_sign(name);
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
        const char *sign = find_sign(name);
        if (!sign || (checked.data && text_equal(checked, text_between(name, sign))))
            continue;
        checked = text_between(name, sign);
        for (size_t file = 0; file < plan->count; file++)
            if (strncmp(plan->files[file].name, name, checked.size) == 0)
                return refuse(checked, sign, err);
    }
    return true;
}

/* The last part of a folder's URL, without slashes. */
static struct text last_part(struct text url)
{
    while (text_ends_with(url, "/"))
        url.size--;
    const char *slash = memrchr(url.data, '/', url.size);
    return text_between(slash ? slash + 1 : url.data, url.data + url.size);
}

/* Whether the folder has a sign `within` it. One that may not be listed is taken to have none. */
static bool has_sign(const struct file_source *files, struct text folder, const char *within,
                     const struct fetch *fetch)
{
    struct listing listing = {.within = within};
    struct error ignored;
    char *url = strndup(folder.data, folder.size);
    bool listed = url && file_source_list_other(files, url, fetch, &listing, &ignored);
    bool found = false;
    for (size_t i = 0; listed && i < listing.count && !found; i++)
        found = find_sign(listing.entries[i].file.name);
    listing_free(&listing);
    free(url);
    return found;
}

bool managed_check_above(const struct file_source *files, const struct source_plan *plan,
                         const struct fetch *fetch, struct error *err)
{
    if (!text_ends_with(text_of(plan->files->name), ".parquet"))
        return true;
    const char *url = files->source.options->url;
    struct text table = text_of(url);
    struct text part;
    while ((part = last_part(table)).data > url && memchr(part.data, '=', part.size))
        table = text_between(url, part.data);
    if (table.size < strlen(url) && has_sign(files, table, DELTA_LOG, fetch))
        return error_set(err, ERROR_BAD_DATA,
                         "%s is a partition of a Delta table, whose files alone may hold deleted "
                         "rows; point `source` at %.*s, and choose the partition with `match`",
                         url, (int)table.size, table.data);
    table = text_between(url, part.data);
    return !text_is(part, "data") || text_ends_with(table, "://") ||
           !has_sign(files, table, "metadata/", fetch) || refuse(TEXT(""), "metadata/", err) ||
           error_wrap(err, "%.*s", (int)table.size, table.data);
}
