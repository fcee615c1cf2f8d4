/*
 * Between the lines stand notes: records without an id. One names a segment number before its
 * first use in the file, since each build numbers segments anew. The other counts lines that were
 * left out, so that the counts are right wherever max_lines stops a replay. Like a line's, a note's
 * payload starts with a byte that says whether a replay may stop before it.
 */
#include "daemon/build/segments/parsed_file.h"

#define LEFT_OUT_NOTE UINT32_MAX /* in place of the hash; any other is a segment number */

const struct sealed_kind parsed_file_kind = {"LKPDLINE", 2};

static void write_note(struct output *out, uint32_t subject, bool starts_line, struct text text)
{
    struct sort_item note = {.hash = subject, .payload_size = (uint16_t)(1 + text.size)};
    output_append(out, &note, sizeof note);
    output_append(out, &starts_line, 1);
    output_append(out, text.data, text.size);
}

static void note_left_out(struct recorder *recorder)
{
    struct left_out now = recorder->collector->left_out;
    struct left_out more = {now.without_id - recorder->left_out.without_id,
                            now.bad - recorder->left_out.bad};
    if (more.without_id || more.bad)
        write_note(&recorder->writer.out, LEFT_OUT_NOTE, true,
                   (struct text){(const char *)&more, sizeof more});
    recorder->left_out = now;
}

static bool record_line(void *context, const struct sort_item *line, struct error *err)
{
    struct recorder *recorder = context;
    const struct segment_names *names = &recorder->collector->names;
    struct output *out = &recorder->writer.out;
    if (!region_reserve(&recorder->named_in, names->count * sizeof(uint32_t), err))
        return false;
    note_left_out(recorder);
    uint32_t *named_in = (uint32_t *)recorder->named_in.data;
    for (size_t i = 0, count = item_segment_count(line); i < count; i++) {
        uint32_t number = item_segment(line, i);
        if (named_in[number] != recorder->file)
            write_note(out, number, item_starts_line(line), segment_names_get(names, number));
        named_in[number] = recorder->file;
    }
    output_append(out, line, item_size(line));
    return output_check(out, err);
}

bool recorder_start(struct recorder *recorder, struct collector *collector,
                    const struct workspace *workspace, struct error *err)
{
    recorder->collector = collector;
    recorder->left_out = collector->left_out;
    recorder->file++;
    collector->tap = record_line;
    collector->tap_context = recorder;
    return sealed_create(&recorder->writer, workspace, &parsed_file_kind, err);
}

bool recorder_commit(struct recorder *recorder, struct digest source, const char *path,
                     struct error *err)
{
    note_left_out(recorder);
    union sealed_summary summary = {.digest = source};
    return sealed_commit(&recorder->writer, summary, path, false, err);
}

void recorder_stop(struct recorder *recorder)
{
    if (recorder->collector)
        recorder->collector->tap = NULL;
    sealed_writer_close(&recorder->writer);
}

void recorder_free(struct recorder *recorder)
{
    recorder_stop(recorder);
    region_free(&recorder->named_in);
}

struct replay {
    struct collector *collector;
    const char *name;
    struct region numbers; /* uint32_t: this build's number for each of the file's */
};

static bool replay_note(struct replay *replay, const struct sort_item *note, struct error *err)
{
    struct text text = {note->bytes + 1, note->payload_size - 1U};
    if (note->hash != LEFT_OUT_NOTE)
        return region_reserve(&replay->numbers, (note->hash + 1UL) * sizeof(uint32_t), err) &&
               segment_names_intern(&replay->collector->names, text,
                                    (uint32_t *)replay->numbers.data + note->hash, err);
    struct left_out more;
    memcpy(&more, text.data, sizeof more);
    replay->collector->left_out.without_id += more.without_id;
    return collector_count_bad(replay->collector, more.bad, replay->name, err);
}

static bool replay_line(struct replay *replay, const struct sort_item *line, struct error *err)
{
    const uint32_t *numbers = (const uint32_t *)replay->numbers.data;
    struct sort_item *renumbered = (struct sort_item *)replay->collector->item.data;
    memcpy(renumbered, line, item_size(line));
    for (size_t i = 0, count = item_segment_count(line); i < count; i++)
        item_set_segment(renumbered, i, numbers[item_segment(line, i)]);
    return collector_add_item(replay->collector, renumbered, err);
}

static bool replay_items(struct replay *replay, struct item_input *in, struct error *err)
{
    for (const struct sort_item *item; item_input_next(in, &item, err);) {
        if (!item || (collector_is_full(replay->collector) && item_starts_line(item)))
            return true;
        if (!(item->id_size ? replay_line : replay_note)(replay, item, err))
            return false;
    }
    return false;
}

bool parsed_file_replay(const char *path, const char *name, struct collector *collector,
                        const struct workspace *workspace, struct digest *source, struct error *err)
{
    struct sealed_reader reader;
    struct replay replay = {.collector = collector, .name = name};
    bool ok = sealed_open(&reader, workspace, &parsed_file_kind, path, err) == SEALED_SOUND &&
              region_reserve(&replay.numbers, sizeof(uint32_t), err) &&
              replay_items(&replay, &reader.in, err);
    *source = reader.summary.digest;
    sealed_reader_close(&reader);
    region_free(&replay.numbers);
    return ok;
}
