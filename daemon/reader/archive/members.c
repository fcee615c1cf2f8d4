/* libarchive cannot be given an allocator, so the budget is charged with what it is known to need.
 */
#include "daemon/reader/archive/members.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>

enum {
    /* Reads start small after a jump, since a listing needs only the headers. */
    LEAST_READ = 4 << 10,
    MOST_READ = 128 << 10,
    /* libarchive keeps about 160 bytes for each entry of a zip's directory, which has 46 or more.
     */
    DIRECTORY_GROWTH = 4,
    TAR_BLOCK = 512,
};

static bool charge(struct archive_members *members, uint64_t bytes, struct error *err)
{
    if (!memory_charge(bytes, err))
        return false;
    members->charged += bytes;
    return true;
}

static la_ssize_t read_block(struct archive *archive, void *context, const void **block)
{
    (void)archive;
    struct archive_members *members = context;
    uint64_t left = members->file->size - members->offset;
    size_t size = left < members->read_size ? left : members->read_size;
    if (!whole_file_read(members->file, members->offset, size, members->block.data,
                         &members->fault) ||
        (members->is_opening && !charge(members, DIRECTORY_GROWTH * size, &members->fault)))
        return ARCHIVE_FATAL;
    members->offset += size;
    members->read_size *= members->read_size < MOST_READ ? 2 : 1;
    *block = members->block.data;
    return (la_ssize_t)size;
}

static la_int64_t seek_to(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    struct archive_members *members = context;
    uint64_t from = whence == SEEK_END ? members->file->size : members->offset;
    uint64_t to = (whence == SEEK_SET ? 0 : from) + (uint64_t)offset;
    if (to > members->file->size)
        return ARCHIVE_FATAL;
    members->offset = to;
    members->read_size = LEAST_READ;
    return (la_int64_t)to;
}

/* A skip that is declined is read through, and libarchive then finds the file cut short. */
static la_int64_t skip(struct archive *archive, void *context, la_int64_t size)
{
    return seek_to(archive, context, size, SEEK_CUR) < 0 ? 0 : size;
}

static bool is_tar(const struct archive_members *members)
{
    return (archive_format(members->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
}

static bool refuse(struct archive_members *members, struct error *err)
{
    if (members->fault.code) {
        *err = members->fault;
        return false;
    }
    const char *cause = archive_error_string(members->archive) ?: "no end mark";
    return error_set(err, ERROR_BAD_DATA, "the %s is damaged or cut short (%.*s); write it again",
                     is_tar(members) ? "tar archive" : "zip archive or xlsx workbook",
                     (int)strcspn(cause, "\n"), cause);
}

static void end_pass(struct archive_members *members)
{
    archive_read_free(members->archive);
    memory_refund(members->charged);
    members->archive = NULL;
    members->charged = 0;
}

/* A zip is read by its directory, which is last, so one that is cut short never opens. */
static bool start_pass(struct archive_members *members, struct error *err)
{
    end_pass(members);
    members->offset = members->next_place = 0;
    members->read_size = LEAST_READ;
    members->is_opening = true;
    struct archive *archive = members->archive = archive_read_new();
    if (!archive || archive_read_support_format_zip_seekable(archive) != ARCHIVE_OK ||
        archive_read_support_format_tar(archive) != ARCHIVE_OK)
        return error_no_memory(err);
    archive_read_set_seek_callback(archive, seek_to);
    return archive_read_open2(archive, members, NULL, read_block, skip, NULL) == ARCHIVE_OK ||
           refuse(members, err);
}

/* `*entry` is NULL at the end. `*name` is NULL if it cannot be converted. */
static bool next_entry(struct archive_members *members, struct archive_entry **entry,
                       const char **name, struct error *err)
{
    /* libarchive converts names to the thread's locale, and drops those that do not fit. */
    locale_t former = uselocale(members->locale);
    int status = archive_read_next_header(members->archive, entry);
    bool found = status == ARCHIVE_OK || status == ARCHIVE_WARN;
    *name = found ? archive_entry_pathname(*entry) : NULL;
    uselocale(former);
    members->is_opening = false;
    members->next_place++;
    if (!found)
        *entry = NULL;
    return found || status == ARCHIVE_EOF || refuse(members, err);
}

static bool add_member(struct archive_members *members, struct archive_entry *entry,
                       const char *name, size_t *names_size, struct error *err)
{
    if (!name)
        return error_set(err, ERROR_BAD_DATA,
                         "the name of a file in the archive cannot be read; rename it");
    while (name[0] == '/' || (name[0] == '.' && name[1] == '/'))
        name++;
    size_t size = strlen(name) + 1;
    if (!region_reserve(&members->names, *names_size + size, err) ||
        !region_reserve(&members->list_memory, (members->count + 1) * sizeof *members->list, err))
        return false;
    char *copy = memcpy(members->names.data + *names_size, name, size);
    while ((copy = strchr(copy, '\\')))
        *copy = '/';
    *names_size += size;
    members->list = (struct archive_member *)members->list_memory.data;
    members->list[members->count++] = (struct archive_member){
        .size = (uint64_t)archive_entry_size(entry), .place = members->next_place - 1};
    return true;
}

/* libarchive takes a tar that is cut between two members for a whole one. */
static bool has_end_mark(const struct archive_members *members)
{
    return !is_tar(members) ||
           (uint64_t)archive_read_header_position(members->archive) + TAR_BLOCK <=
               members->file->size;
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct archive_member *)a)->name,
                      ((const struct archive_member *)b)->name);
}

static int compare_members(const void *a, const void *b)
{
    size_t first = ((const struct archive_member *)a)->place;
    size_t second = ((const struct archive_member *)b)->place;
    return compare_names(a, b) ?: (first > second) - (first < second);
}

bool members_open(struct archive_members *members, struct whole_file *file, struct error *err)
{
    *members =
        (struct archive_members){.file = file, .locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)};
    if (!region_reserve(&members->block, MOST_READ, err) || !start_pass(members, err))
        return false;
    for (size_t names_size = 0;;) {
        struct archive_entry *entry;
        const char *name;
        if (!next_entry(members, &entry, &name, err))
            return false;
        if (!entry)
            break;
        if (archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry) &&
            !add_member(members, entry, name, &names_size, err))
            return false;
    }
    /* The names moved whenever their memory grew, so they are pointed to only now. */
    const char *name = members->names.data;
    for (size_t i = 0; i < members->count; i++, name += strlen(name) + 1)
        members->list[i].name = name;
    if (members->count)
        qsort(members->list, members->count, sizeof *members->list, compare_members);
    return has_end_mark(members) || refuse(members, err);
}

const struct archive_member *members_find(const struct archive_members *members, const char *name)
{
    struct archive_member wanted = {.name = name};
    return members->count
               ? bsearch(&wanted, members->list, members->count, sizeof wanted, compare_names)
               : NULL;
}

bool members_seek(struct archive_members *members, const struct archive_member *member,
                  struct error *err)
{
    if (member->place < members->next_place && !start_pass(members, err))
        return false;
    struct archive_entry *entry = NULL;
    for (const char *name; members->next_place <= member->place;) {
        if (!next_entry(members, &entry, &name, err) || !(entry || refuse(members, err)))
            return false;
    }
    if (archive_entry_is_encrypted(entry))
        return error_set(err, ERROR_BAD_DATA,
                         "the zip archive is encrypted; write it without a password");
    const char *method = archive_format_name(members->archive);
    if (strstr(method, "ppmd") || strstr(method, "64-bit"))
        return error_set(err, ERROR_BAD_DATA,
                         "the archive is %s, which cannot be read; compress it with Deflate",
                         method);
    members->has_window = strstr(method, "lzma") || strstr(method, "xz") || strstr(method, "zstd");
    return true;
}

bool members_read(struct archive_members *members, void *out, size_t *size, struct error *err)
{
    la_ssize_t got = archive_read_data(members->archive, out, *size);
    if (got < 0)
        return refuse(members, err);
    *size = (size_t)got;
    if (members->has_window && !charge(members, *size, err))
        return error_wrap(err, "%s needs more memory than Deflate",
                          archive_format_name(members->archive));
    return whole_file_advance(members->file, *size, err);
}

void members_close(struct archive_members *members)
{
    end_pass(members);
    if (members->locale)
        freelocale(members->locale);
    region_free(&members->list_memory);
    region_free(&members->names);
    region_free(&members->block);
}
