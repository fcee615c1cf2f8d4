/*
 * Zip and tar. A zip may be a workbook; else the members are read as a folder's files are, in the
 * order of their names. The archive is gone through once, and a member that comes before its turn
 * waits in a spool.
 */
#include <stdlib.h>

#include "daemon/base/file_names.h"
#include "daemon/reader/format.h"
#include "daemon/reader/xlsx/workbook.h"
#include "proto/decompress.h"

enum { CHUNK_SIZE = 128 << 10, TAR_MAGIC_AT = 257 };

struct chosen_member {
    const struct archive_member *member;
    bool is_spooled;
    uint64_t start; /* in the spool */
    uint64_t end;
};

struct archive_reading {
    struct input *input;
    struct reader *reader;
    char *name; /* a copy, since the input's is that of the current member */
    struct archive_members members;
    struct region chosen_memory;
    struct chosen_member *chosen; /* in the order of their names */
    size_t count;
    struct whole_file spool;
    struct region chunk;
    struct decompressor *decompressor;
    bool reader_failed; /* and so has named the member */
};

static bool recognises(struct text start)
{
    if (text_starts_with(start, "PK\3\4"))
        return true;
    const char *magic = start.data + TAR_MAGIC_AT;
    return start.size >= TAR_MAGIC_AT + 8 &&
           (memcmp(magic, "ustar", 6) == 0 || memcmp(magic, "ustar  ", 8) == 0);
}

static bool has_folder(const char *name, const char *folder)
{
    const char *found = strstr(name, folder);
    return found && (found == name || found[-1] == '/');
}

/* What the archive is as a whole, if its members must not be read as loose files. */
static const char *other_kind(const struct archive_members *members)
{
    if (members_find(members, "mimetype") && members_find(members, "content.xml"))
        return "an OpenDocument file (ods); save it as xlsx or CSV";
    if (members_find(members, "Index/Document.iwa"))
        return "a Numbers document; export it as xlsx or CSV";
    for (size_t i = 0; i < members->count; i++) {
        const char *name = members->list[i].name;
        if (has_folder(name, "_delta_log/"))
            return "an archive of a Delta table; unpack it, and name its folder";
        if (has_folder(name, ".hoodie/"))
            return "an archive of a Hudi table; export its rows as Parquet";
        if (has_folder(name, "metadata/") && text_ends_with(text_of(name), ".metadata.json"))
            return "an archive of an Iceberg table; export its rows as Parquet";
    }
    return NULL;
}

static bool is_hidden(const char *name)
{
    return name[0] == '.' || name[0] == '_' || strstr(name, "/.") || strstr(name, "/_");
}

static int compare_chosen(const void *a, const void *b)
{
    const struct archive_member *first = ((const struct chosen_member *)a)->member;
    const struct archive_member *second = ((const struct chosen_member *)b)->member;
    return name_compare_naturally(first->name, second->name)
               ?: (first->place > second->place) - (first->place < second->place);
}

static bool choose_data(struct archive_reading *self, struct error *err)
{
    const struct archive_members *members = &self->members;
    struct reader_host *host = members->file->host;
    if (!region_reserve(&self->chosen_memory, (members->count + 1) * sizeof *self->chosen, err))
        return false;
    self->chosen = (struct chosen_member *)self->chosen_memory.data;
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        if (is_hidden(members->list[i].name))
            continue;
        if (file_name_is_side_file(members->list[i].name, host->match))
            self->input->not_data++;
        else
            self->chosen[count++].member = &members->list[i];
    }
    qsort(self->chosen, count, sizeof *self->chosen, compare_chosen);
    /* A file that was added again replaces the earlier one, as it does when they are unpacked. */
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count ||
            strcmp(self->chosen[i].member->name, self->chosen[i + 1].member->name) != 0)
            self->chosen[self->count++] = self->chosen[i];
    }
    return self->count ||
           error_set(err, ERROR_BAD_DATA,
                     "the archive holds no data files (names that start with _ or . are not data)");
}

/* If `match` fits no member, it may have been meant for the archive itself. */
static bool apply_match(struct archive_reading *self, struct error *err)
{
    struct reader_host *host = self->members.file->host;
    size_t kept = 0;
    bool fits;
    if (!host->match)
        return true;
    for (size_t i = 0; i < self->count; i++) {
        if (!host->fits_match(host->match, self->chosen[i].member->name, &fits, err))
            return false;
        if (fits)
            self->chosen[kept++] = self->chosen[i];
    }
    self->count = kept ?: self->count;
    return kept ||
           (host->fits_match(host->match, self->name, &fits, err) &&
            (fits ||
             error_set(err, ERROR_BAD_DATA,
                       "no file in the archive fits `match` %s, which must cover a whole "
                       "name such as %s",
                       QUOTED(text_of(host->match)), QUOTED(text_of(self->chosen->member->name)))));
}

static bool feed_reader(void *context, struct text bytes, struct error *err)
{
    struct archive_reading *self = context;
    self->reader_failed = !reader_feed(self->reader, bytes, err);
    return !self->reader_failed && whole_file_advance(self->members.file, bytes.size, err);
}

/* The member's next bytes, which are empty at its end. */
static bool next_chunk(struct archive_reading *self, struct chosen_member *chosen,
                       struct text *bytes, struct error *err)
{
    *bytes = (struct text){self->chunk.data, CHUNK_SIZE};
    if (!chosen->is_spooled)
        return members_read(&self->members, self->chunk.data, &bytes->size, err);
    if (chosen->end - chosen->start < bytes->size)
        bytes->size = chosen->end - chosen->start;
    chosen->start += bytes->size;
    return whole_file_read(&self->spool, chosen->start - bytes->size, bytes->size, self->chunk.data,
                           err);
}

static bool feed_member(struct archive_reading *self, struct chosen_member *chosen,
                        struct error *err)
{
    for (struct text bytes; next_chunk(self, chosen, &bytes, err);) {
        if (!bytes.size)
            return decompressor_finish(self->decompressor, err);
        if (!decompressor_feed(self->decompressor, bytes, err))
            break;
    }
    return false;
}

static bool read_member(struct archive_reading *self, struct chosen_member *chosen,
                        struct error *err)
{
    if (!reader_open_member(self->reader, self->name, chosen->member->name, err))
        return false;
    bool fed = feed_member(self, chosen, err);
    if (!fed && !self->reader_failed)
        return error_wrap(err, "%s", self->input->name);
    if (fed && reader_end_member(self->reader, err))
        return true;
    if (self->count > 1 && err->code == ERROR_BAD_DATA)
        error_format(err, err->code, "%s (`match` chooses among the files of an archive)",
                     err->message);
    return false;
}

static bool spool_member(struct archive_reading *self, struct chosen_member *chosen,
                         struct error *err)
{
    if (!self->spool.host)
        whole_file_create(&self->spool, self->reader, self->members.file->host);
    chosen->start = self->spool.size;
    for (struct text bytes; next_chunk(self, chosen, &bytes, err);) {
        if (!whole_file_append(&self->spool, bytes, err))
            break;
        chosen->end = self->spool.size;
        chosen->is_spooled = !bytes.size;
        if (chosen->is_spooled)
            return true;
    }
    return false;
}

static int compare_places(const void *a, const void *b)
{
    size_t first = (*(struct chosen_member *const *)a)->member->place;
    size_t second = (*(struct chosen_member *const *)b)->member->place;
    return (first > second) - (first < second);
}

static bool read_in_turn(struct archive_reading *self, struct chosen_member **by_place,
                         struct error *err)
{
    for (size_t i = 0; i < self->count; i++)
        by_place[i] = &self->chosen[i];
    qsort((void *)by_place, self->count, sizeof(struct chosen_member *), compare_places);
    for (struct chosen_member *due = self->chosen; due < self->chosen + self->count; due++) {
        for (bool is_here = due->is_spooled; !is_here; by_place++) {
            is_here = *by_place == due;
            if (!members_seek(&self->members, (*by_place)->member, err) ||
                !(is_here || spool_member(self, *by_place, err)))
                return error_wrap(err, "%s", self->name);
        }
        if (!read_member(self, due, err))
            return false;
    }
    return true;
}

static bool check_kind(const struct archive_reading *self, struct error *err)
{
    const char *kind = other_kind(&self->members);
    if (reader_is_in_archive(self->reader))
        kind = "an archive inside an archive; unpack one of them";
    return !kind || error_set(err, ERROR_BAD_DATA, "the file is %s", kind);
}

static bool read_as_folder(struct archive_reading *self, struct error *err)
{
    self->name = strdup(self->input->name);
    self->decompressor = decompressor_create(feed_reader, self);
    if (!self->name || !self->decompressor)
        return error_no_memory(err);
    decompressor_set_budget(self->decompressor, memory_charge, memory_refund);
    if (!check_kind(self, err) || !choose_data(self, err) || !apply_match(self, err))
        return error_wrap(err, "%s", self->name);
    struct region by_place = {0};
    bool read = region_reserve(&self->chunk, CHUNK_SIZE, err) &&
                region_reserve(&by_place, self->count * sizeof(struct chosen_member *), err) &&
                read_in_turn(self, (struct chosen_member **)by_place.data, err);
    region_free(&by_place);
    return read;
}

static bool read_archive(struct input *input, struct whole_file *file, struct error *err)
{
    struct archive_reading self = {.input = input, .reader = file->reader};
    bool read = members_open(&self.members, file, err) || error_wrap(err, "%s", input->name);
    if (read)
        read = workbook_recognises(&self.members) ? workbook_read(input, &self.members, err)
                                                  : read_as_folder(&self, err);
    decompressor_free(self.decompressor);
    region_free(&self.chunk);
    whole_file_close(&self.spool);
    region_free(&self.chosen_memory);
    members_close(&self.members);
    free(self.name);
    return read;
}

const struct format format_archive = {
    .name = "archive",
    .read_whole = read_archive,
    .recognises = recognises,
};
