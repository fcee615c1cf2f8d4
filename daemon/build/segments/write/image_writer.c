#include "daemon/build/segments/write/image_writer.h"

#include "daemon/base/files.h"
#include "daemon/build/segments/write/rollup.h"
#include "daemon/build/segments/write/stripe_index.h"
#include "proto/image/segments/id.h"
#include "proto/varint.h"

struct image_writer {
    struct image_plan plan;
    struct segment_header header;
    struct output out; /* its digest is that of the contents */
    struct stripe_index index;
    struct region stripes;  /* struct stripe */
    struct region segments; /* struct image_segment */
    struct sorter *aliases; /* NULL until there is one */
    struct digest aliased;  /* of the ids that have one */
    struct buffer scratch;
};

/* Sets whether what is written from now on goes into the digest of the contents. */
static void count_as_contents(struct image_writer *writer, bool counts)
{
    output_flush(&writer->out);
    writer->out.digesting = counts;
}

static bool end_stripe(struct image_writer *writer, struct error *err)
{
    uint64_t number = writer->header.stripe_count++;
    if (!region_reserve(&writer->stripes, (number + 1) * sizeof(struct stripe), err))
        return false;
    struct stripe *stripe = (struct stripe *)writer->stripes.data + number;
    count_as_contents(writer, false);
    if (!stripe_index_write(&writer->index, &writer->out, stripe,
                            (struct image_segment *)writer->segments.data, err))
        return false;
    count_as_contents(writer, true);
    return true;
}

static void write_id_and_counts(struct output *out, const struct rollup_row *row, uint64_t key)
{
    struct text id = item_id(row->id);
    char *start = output_room(out, id.size + INTEGER_KEY_SIZE + (size_t)4 * VARINT_MAX);
    char *at = mempcpy(varint_put(start, id.size), id.data, id.size);
    at = mempcpy(at, &key, INTEGER_KEY_SIZE);
    at = varint_put(at, row->entries);
    at = varint_put(at, row->total_segments);
    at = varint_put(at, row->unique_segments);
    out->size += (size_t)(at - start);
}

static void write_ranks(struct output *out, const uint32_t *ranks, size_t count, unsigned size)
{
    while (count > 0) {
        size_t piece = count < SEGMENTS_PER_ITEM ? count : SEGMENTS_PER_ITEM;
        char *room = output_room(out, piece * sizeof *ranks);
        for (size_t i = 0; i < piece; i++)
            memcpy(room + i * size, &ranks[i], sizeof *ranks);
        out->size += piece * size;
        ranks += piece;
        count -= piece;
    }
}

/* Adds an alias for the row that is written next. Its item has the row's position as its id, so
 * that aliases with one hash always come in the same order. */
static bool add_alias(struct image_writer *writer, const struct sort_item *id, struct error *err)
{
    struct text value = id_of_value(item_id(id), &writer->scratch);
    if (!value.size)
        return !writer->scratch.failed || error_no_memory(err);
    if (!writer->aliases &&
        !(writer->aliases = sorter_create(writer->plan.workspace, writer->plan.memory, err)))
        return false;
    uint64_t row = output_position(&writer->out);
    char bytes[sizeof(struct sort_item) + sizeof row];
    struct sort_item *alias = (struct sort_item *)bytes;
    *alias = (struct sort_item){.hash = id_hash(value), .id_size = sizeof row};
    memcpy(alias->bytes, &row, sizeof row);
    digest_extend(&writer->aliased, item_id(id));
    return sorter_add(writer->aliases, alias, err);
}

static bool write_alias(void *context, const struct sort_item *item, struct error *err)
{
    uint64_t row;
    memcpy(&row, item->bytes, sizeof row);
    struct id_alias alias = {item->hash, row};
    output_append(context, &alias, sizeof alias);
    return output_check(context, err);
}

static bool write_row(void *context, const struct rollup_row *row, struct error *err)
{
    struct image_writer *writer = context;
    struct output *out = &writer->out;
    size_t count = writer->header.ids_only ? 0 : row->unique_segments;
    uint64_t key;
    if (!key_registry_assign(writer->plan.registry, row->id, &key, err) ||
        (row->bare_id && !add_alias(writer, row->id, err)) ||
        !stripe_index_add(&writer->index, output_position(out), row->id->hash, row->segments, count,
                          err))
        return false;
    write_id_and_counts(out, row, key);
    write_ranks(out, row->segments, count, segment_rank_size(writer->header.segment_count));
    writer->header.rows++;
    return !stripe_index_is_full(&writer->index, output_position(out)) || end_stripe(writer, err);
}

static uint64_t start_section(struct image_writer *writer)
{
    return output_align(&writer->out, sizeof(uint64_t));
}

static void write_segments(struct image_writer *writer)
{
    struct segment_header *header = &writer->header;
    struct image_segment *segments = (struct image_segment *)writer->segments.data;
    const struct segment_names *names = &writer->plan.collector->names;
    const uint32_t *order = (const uint32_t *)names->order.data;
    header->segments_at = start_section(writer);
    uint64_t name_at = header->segments_at + header->segment_count * sizeof *segments;
    for (uint32_t i = 0; i < header->segment_count; i++) {
        uint64_t size = segment_names_get(names, order[i]).size;
        segments[i].name_at = name_at;
        segments[i].name_size = size;
        name_at += size;
        digester_add(writer->out.digester, (struct text){(const char *)&size, sizeof size});
    }
    output_append(&writer->out, segments, header->segment_count * sizeof *segments);
    count_as_contents(writer, true);
    for (uint32_t i = 0; i < header->segment_count; i++) {
        struct text name = segment_names_get(names, order[i]);
        output_append(&writer->out, name.data, name.size);
    }
    count_as_contents(writer, false);
}

/* The lists that follow the last stripe. */
static bool write_lists(struct image_writer *writer, struct digest *contents, struct error *err)
{
    if (writer->index.row_count > 0 && !end_stripe(writer, err))
        return false;
    count_as_contents(writer, false);
    writer->header.stripes_at = start_section(writer);
    output_append(&writer->out, writer->stripes.data,
                  writer->header.stripe_count * sizeof(struct stripe));
    if (writer->aliases && !sorter_drain(writer->aliases, write_alias, &writer->out, err))
        return false;
    write_segments(writer);
    *contents = digester_finish(writer->out.digester);
    if (writer->aliases) {
        writer->header.format = SEGMENT_IMAGE_FORMAT_ALIASES;
        *contents = digest_chain(*contents, writer->aliased);
    }
    return output_check(&writer->out, err);
}

static bool write_report_and_header(struct image_writer *writer, struct error *err)
{
    struct segment_header *header = &writer->header;
    const struct collector *collector = writer->plan.collector;
    struct buffer *report = &writer->scratch;
    report->size = 0;
    if (!report_write(writer->plan.report, collector->lines, header->rows,
                      collector->rules.options->max_lines, report, err))
        return false;
    header->report_at = start_section(writer);
    header->size = header->report_at + report->size;
    output_append(&writer->out, report->data, report->size);
    output_flush(&writer->out);
    return output_check(&writer->out, err) &&
           file_write_at(writer->plan.fd, (struct text){(const char *)header, sizeof *header}, 0,
                         err);
}

bool segment_image_write(const struct image_plan *plan, uint64_t *size, struct digest *contents,
                         struct error *err)
{
    bool ids_only = plan->collector->rules.options->ids_only;
    uint32_t segment_count = ids_only ? 0 : plan->collector->names.count;
    struct image_writer writer = {.plan = *plan,
                                  .header = {.magic = SEGMENT_IMAGE_MAGIC,
                                             .format = SEGMENT_IMAGE_FORMAT,
                                             .ids_only = ids_only,
                                             .segment_count = segment_count}};
    bool ok = segment_names_sort(&plan->collector->names, err) &&
              output_open(&writer.out, plan->fd, 0, err);
    writer.out.flushed = sizeof writer.header; /* which is written last */
    ok = ok && output_start_digest(&writer.out, err) &&
         stripe_index_init(&writer.index, segment_count, plan->memory, err) &&
         region_reserve(&writer.segments, segment_count * sizeof(struct image_segment), err) &&
         rollup(plan->collector, write_row, &writer, err) && write_lists(&writer, contents, err) &&
         write_report_and_header(&writer, err);
    *size = writer.header.size;
    output_close(&writer.out);
    stripe_index_free(&writer.index);
    region_free(&writer.stripes);
    region_free(&writer.segments);
    sorter_free(writer.aliases);
    buffer_free(&writer.scratch);
    return ok;
}
