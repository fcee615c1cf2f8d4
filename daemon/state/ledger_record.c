#include "daemon/state/ledger_record.h"

#include <endian.h>
#include <stdlib.h>

#include "daemon/runtime/deadline.h"

/* Nothing later is a moment, so sums of moments and durations cannot overflow. */
#define LAST_MOMENT ((uint64_t)1 << 53)

static void put_reference(struct buffer *out, const struct version_info *info)
{
    pack_text(out, text_of(info ? info->id : ""));
}

static void put_version(struct buffer *out, const struct version_info *info)
{
    put_reference(out, info);
    pack_digest(out, info->binding);
    pack_number(out, info->kind);
    pack_number(out, info->rows);
    pack_number(out, info->bytes);
    pack_number(out, info->skipped.without_key);
    pack_number(out, info->skipped.bad);
    pack_number(out, info->skipped.duplicates);
    pack_number(out, info->load_microseconds);
    pack_number(out, (uint64_t)info->loaded_at);
    pack_number(out, (uint64_t)info->source_modified_at);
    pack_number(out, (uint64_t)info->left_at);
    pack_number(out, (uint64_t)info->asked_at);
    pack_digest(out, info->lineage);
    pack_number(out, info->skipped.not_data);
}

static void put_versions(struct buffer *out, const struct history *history, bool is_first)
{
    size_t count = 0;
    const struct version_info *info;
    LIST_FOREACH (info, &history->changed, changed_link)
        count++;
    pack_number(out, is_first ? history->count : count);
    for (size_t i = 0; is_first && i < history->count; i++)
        put_version(out, history->infos[i]);
    for (info = LIST_FIRST(&history->changed); !is_first && info;
         info = LIST_NEXT(info, changed_link))
        put_version(out, info);
}

/* They replace all periods that begin at `from` or later. */
static void put_periods(struct buffer *out, const struct history *history, int64_t from)
{
    size_t first = history->length;
    while (first && history->timeline[first - 1].from >= from)
        first--;
    pack_number(out, (uint64_t)from);
    pack_number(out, history->length - first);
    for (size_t i = first; i < history->length; i++) {
        put_reference(out, history->timeline[i].version);
        pack_number(out, (uint64_t)history->timeline[i].from);
        pack_number(out, (uint64_t)history->timeline[i].until);
        pack_number(out, history->timeline[i].resumed);
    }
}

/* A text that only grew since the last record is stored as its old size and the added bytes. */
static void put_texts(struct buffer *out, const struct history *history, bool is_first,
                      struct record_head *head)
{
    struct buffer peaks = {0};
    for (size_t i = 0; i < PEAK_MINUTES; i++) {
        if (history->peaks[i].until) {
            pack_number(&peaks, (uint64_t)history->peaks[i].until);
            pack_number(&peaks, history->peaks[i].rows);
        }
    }
    const struct text texts[] = {
        [TEXT_CURSOR] = text_of(history->cursor ?: ""),
        [TEXT_FILES] = buffer_text(&history->files),
        [TEXT_PEAKS] = buffer_text(&peaks),
    };
    for (size_t i = 0; i < LEDGER_TEXTS; i++) {
        size_t kept = head->texts[i].size;
        if (is_first || kept > texts[i].size ||
            !digest_equal(head->texts[i].digest, digest_of((struct text){texts[i].data, kept})))
            kept = 0;
        pack_number(out, kept);
        pack_text(out, (struct text){texts[i].data + kept, texts[i].size - kept});
        head->texts[i].size = texts[i].size;
        head->texts[i].digest = digest_of(texts[i]);
    }
    out->failed |= peaks.failed;
    buffer_free(&peaks);
}

void record_encode(struct history *history, bool is_first, int64_t now, struct record_head *head,
                   struct buffer *out)
{
    head->written_at = history->swapping_at ?: now;
    head->swapping = history->swapping_at;
    checksummed_begin(out, LEDGER_FILE);
    pack_number(out, 0); /* the size of the record, which is filled in below */
    pack_number(out, ++head->serial);
    pack_number(out, (uint64_t)head->written_at);
    pack_number(out, head->swapping);
    put_versions(out, history, is_first);
    put_periods(out, history, is_first ? 0 : history->changed_from ?: NEVER);
    put_reference(out, history->newest);
    put_reference(out, history->pinned ?: history->dormant_pin);
    pack_number(out, history->pin_is_unknown);
    pack_digest(out, history->reading);
    pack_digest(out, history->stamps);
    pack_number(out, (uint64_t)history->cut_short_at);
    put_texts(out, history, is_first, head);
    uint64_t size = htole64(out->size + sizeof(struct digest));
    if (!out->failed)
        memcpy(out->data + CHECKSUMMED_HEAD_SIZE, &size, sizeof size);
    history_forget_changes(history);
}

static bool is_layered(const struct unpacker *fields)
{
    return fields->format >= FIRST_LAYERED_FORMAT;
}

static int64_t take_moment(struct unpacker *fields)
{
    uint64_t moment = unpack_number(fields);
    return moment < LAST_MOMENT ? (int64_t)moment : 0;
}

/* Formats 1 and 2 name a version by its place in the list, from 1. */
static struct version_info *take_reference(struct unpacker *fields, const struct history *history)
{
    if (!is_layered(fields)) {
        uint64_t place = unpack_number(fields);
        fields->overrun |= place > history->count;
        return place && place <= history->count ? history->infos[place - 1] : NULL;
    }
    struct text id = unpack_text(fields);
    struct version_info *info = history_find(history, id);
    fields->overrun |= id.size && !info;
    return info;
}

/* Here and below, false means no memory, and `overrun` fields that make no sense. */
static bool take_version(struct unpacker *fields, struct history *history)
{
    struct text id = unpack_text(fields);
    if (id.size != VERSION_ID_SIZE - 1 || memchr(id.data, '/', id.size) ||
        memchr(id.data, '\0', id.size)) {
        fields->overrun = true;
        return true;
    }
    struct version_info *info = history_find(history, id) ?: history_add(history, id.data);
    if (!info)
        return false;
    info->binding = unpack_digest(fields);
    info->kind = unpack_number(fields);
    info->rows = unpack_number(fields);
    info->bytes = unpack_number(fields);
    info->skipped.without_key = unpack_number(fields);
    info->skipped.bad = unpack_number(fields);
    info->skipped.duplicates = unpack_number(fields);
    info->load_microseconds = unpack_number(fields);
    info->loaded_at = take_moment(fields);
    info->source_modified_at = (int64_t)unpack_number(fields);
    info->left_at = take_moment(fields);
    info->asked_at = take_moment(fields);
    if (fields->format > 1)
        info->lineage = unpack_digest(fields);
    if (is_layered(fields))
        info->skipped.not_data = unpack_number(fields);
    return true;
}

static bool take_periods(struct unpacker *fields, struct history *history)
{
    uint64_t from = is_layered(fields) ? unpack_number(fields) : 0;
    while (history->length && (uint64_t)history->timeline[history->length - 1].from >= from)
        history->length--;
    for (uint64_t left = unpack_number(fields); left && !fields->overrun; left--) {
        if (!history_reserve(history, 1))
            return false;
        struct period *period = &history->timeline[history->length++];
        period->version = take_reference(fields, history);
        period->from = take_moment(fields);
        period->until = take_moment(fields);
        period->resumed = fields->format > 1 && unpack_number(fields);
        fields->overrun |= !period->version;
    }
    return true;
}

static void take_text(struct unpacker *fields, struct buffer *text)
{
    uint64_t kept = is_layered(fields) ? unpack_number(fields) : 0;
    fields->overrun |= kept > text->size;
    if (!fields->overrun)
        text->size = kept;
    buffer_append_text(text, unpack_text(fields));
}

static void take_unlayered_end(struct unpacker *fields, struct history *history,
                               struct buffer *texts)
{
    take_text(fields, &texts[TEXT_CURSOR]);
    take_text(fields, &texts[TEXT_FILES]);
    if (fields->format > 1) {
        history->reading = unpack_digest(fields);
        history->pin_is_unknown = unpack_number(fields);
        buffer_append_text(&texts[TEXT_PEAKS], fields->rest);
    }
}

static bool take_record(struct unpacker *fields, struct history *history, struct record_head *head,
                        struct buffer *texts)
{
    if (is_layered(fields)) {
        unpack_number(fields);
        head->serial = unpack_number(fields);
    }
    head->had_no_heartbeat = fields->format == 1;
    head->written_at = take_moment(fields);
    head->swapping = unpack_number(fields);
    for (uint64_t left = unpack_number(fields); left && !fields->overrun; left--)
        if (!take_version(fields, history))
            return false;
    if (!take_periods(fields, history))
        return false;
    history->newest = take_reference(fields, history);
    history->pinned = take_reference(fields, history);
    if (!is_layered(fields)) {
        take_unlayered_end(fields, history, texts);
        return true;
    }
    history->pin_is_unknown = unpack_number(fields);
    history->reading = unpack_digest(fields);
    history->stamps = unpack_digest(fields);
    history->cut_short_at = take_moment(fields);
    for (size_t i = 0; i < LEDGER_TEXTS; i++)
        take_text(fields, &texts[i]);
    return true;
}

static bool adopt_texts(struct history *history, struct buffer *texts)
{
    struct unpacker peaks = {.rest = buffer_text(&texts[TEXT_PEAKS])};
    while (peaks.rest.size && !peaks.overrun) {
        int64_t until = take_moment(&peaks);
        history_note_peak(history, (struct row_peak){until, unpack_number(&peaks)});
    }
    history->files = texts[TEXT_FILES];
    texts[TEXT_FILES] = (struct buffer){0};
    struct text cursor = buffer_text(&texts[TEXT_CURSOR]);
    return !history->files.failed && !texts[TEXT_PEAKS].failed && !texts[TEXT_CURSOR].failed &&
           (!cursor.size || (history->cursor = strndup(cursor.data, cursor.size)));
}

/* Takes the next record off `rest`. */
static enum stored open_record(struct text *rest, const char *path, struct unpacker *fields,
                               struct error *err)
{
    struct unpacker start = {.rest = *rest};
    unpack_digest(&start);
    uint64_t size = unpack_number(&start);
    if (size > rest->size)
        return stored_damaged(path, err);
    struct text record = {rest->data, size};
    *rest = (struct text){rest->data + size, rest->size - size};
    return checksummed_open(record, LEDGER_FILE, path, fields, err);
}

static enum stored take_records(struct text bytes, const char *path, struct history *history,
                                struct record_head *head, struct buffer *texts, bool *is_cut,
                                struct error *err)
{
    /* A file of any other format may be one frame, without a size. */
    struct unpacker fields;
    enum stored stored = checksummed_open(bytes, LEDGER_FILE, path, &fields, err);
    if (stored == STORED_DAMAGED)
        stored = open_record(&bytes, path, &fields, err);
    else
        bytes.size = 0;
    while (stored == STORED_WHOLE && !*is_cut) {
        if (!take_record(&fields, history, head, texts)) {
            (void)error_no_memory(err);
            return STORED_UNREADABLE;
        }
        if (fields.overrun)
            return stored_damaged(path, err);
        if (!bytes.size)
            break;
        *is_cut = open_record(&bytes, path, &fields, err) != STORED_WHOLE;
    }
    return stored;
}

enum stored records_decode(struct text bytes, const char *path, struct history *history,
                           struct record_head *head, bool *is_cut, struct error *err)
{
    struct buffer texts[LEDGER_TEXTS] = {0};
    *is_cut = false;
    enum stored stored = take_records(bytes, path, history, head, texts, is_cut, err);
    if (stored == STORED_WHOLE && !adopt_texts(history, texts)) {
        (void)error_no_memory(err);
        stored = STORED_UNREADABLE;
    }
    for (size_t i = 0; i < LEDGER_TEXTS; i++)
        buffer_free(&texts[i]);
    if (stored != STORED_WHOLE)
        history_free(history);
    return stored;
}
