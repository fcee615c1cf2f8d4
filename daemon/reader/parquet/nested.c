#include "daemon/reader/parquet/nested.h"

#include "proto/json_write.h"

static bool refuse_levels(struct error *err)
{
    return parquet_damaged(err, "the parts of a nested column do not fit together");
}

/* Each leaf has one entry for a null or an empty list, and all agree on its repetition level. */
static bool skip_entries(struct nested_writer *writer, const struct shape *shape,
                         uint32_t repetition, struct error *err)
{
    for (uint32_t i = 0; i < shape->leaf_count; i++) {
        struct leaf *leaf = &writer->leaves[shape->first_leaf + i];
        if (!leaf_fill(leaf, writer->source, err))
            return false;
        if (leaf->repetitions[leaf->next++] != repetition)
            return refuse_levels(err);
    }
    return true;
}

static bool write_empty(struct nested_writer *writer, const struct shape *shape, const char *json,
                        uint32_t repetition, struct error *err)
{
    buffer_append_string(&writer->json, json);
    return skip_entries(writer, shape, repetition, err);
}

static bool has_room(const struct nested_writer *writer, size_t more, struct error *err)
{
    if (writer->json.failed)
        return error_no_memory(err);
    return writer->json.size + more <= writer->longest ||
           error_set(err, ERROR_TOO_LARGE,
                     "the row is longer than limits.row (%" PRIu64
                     " bytes); raise the limit, or keep fewer `columns`",
                     writer->longest);
}

static bool write_value(struct nested_writer *writer, const struct leaf *leaf, struct error *err)
{
    const struct cell *cell = &leaf->cells[leaf->next];
    if (!has_room(writer, cell->text.size, err))
        return false;
    if (cell->column == COLUMN_MALFORMED)
        writer->malformed = leaf;
    if (cell->kind == CELL_PLAIN || cell->kind == CELL_TEXT)
        json_write_string(&writer->json, cell->text);
    else
        buffer_append_text(&writer->json, cell->text);
    return true;
}

/* JSON's names are strings, so any other key becomes the string of its JSON. */
static bool quote_key(struct buffer *json, size_t start, struct error *err)
{
    if (json->failed || json->size == start || json->data[start] == '"')
        return true;
    struct buffer quoted = {0};
    json_write_string(&quoted, text_between(json->data + start, json->data + json->size));
    json->size = start;
    buffer_append_text(json, buffer_text(&quoted));
    bool written = !quoted.failed || error_no_memory(err);
    buffer_free(&quoted);
    return written;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the shapes */
static bool write_shape(struct nested_writer *writer, const struct shape *shape,
                        uint32_t repetition, struct error *err);

static bool write_members(struct nested_writer *writer, const struct shape *shape,
                          uint32_t repetition, struct error *err)
{
    for (const struct shape *member = shape + 1; member < shape + shape->size;
         member += member->size) {
        buffer_append_byte(&writer->json, member == shape + 1 ? '{' : ',');
        json_write_string(&writer->json, member->name);
        buffer_append_byte(&writer->json, ':');
        if (!write_shape(writer, member, repetition, err))
            return false;
    }
    buffer_append_byte(&writer->json, '}');
    return true;
}

static bool write_element(struct nested_writer *writer, const struct shape *shape,
                          uint32_t repetition, struct error *err)
{
    const struct shape *part = shape + 1;
    size_t start = writer->json.size;
    if (shape->kind == SHAPE_MAP) {
        if (!write_shape(writer, part, repetition, err) || !quote_key(&writer->json, start, err))
            return false;
        buffer_append_byte(&writer->json, ':');
        part += part->size;
    }
    return write_shape(writer, part, repetition, err);
}

static bool write_elements(struct nested_writer *writer, const struct shape *shape,
                           uint32_t repetition, struct error *err)
{
    const char *brackets = shape->kind == SHAPE_MAP ? "{}" : "[]";
    struct leaf *leaf = &writer->leaves[shape->first_leaf];
    if (leaf->definitions[leaf->next] == shape->defined)
        return write_empty(writer, shape, brackets, repetition, err);
    for (char before = brackets[0];; before = ',', repetition = shape->repetition) {
        buffer_append_byte(&writer->json, before);
        if (!write_element(writer, shape, repetition, err))
            return false;
        if (leaf_is_at_end(leaf))
            break;
        if (!leaf_fill(leaf, writer->source, err))
            return false;
        if (leaf->repetitions[leaf->next] != shape->repetition)
            break;
    }
    buffer_append_byte(&writer->json, brackets[1]);
    return true;
}

/* `repetition` is the level that the first entry of each of its leaves must have. */
static bool write_shape(struct nested_writer *writer, const struct shape *shape,
                        uint32_t repetition, struct error *err)
{
    if (!shape->leaf_count)
        return write_empty(writer, shape, "null", repetition, err);
    struct leaf *leaf = &writer->leaves[shape->first_leaf];
    if (!has_room(writer, 0, err) || !leaf_fill(leaf, writer->source, err))
        return false;
    if (leaf->definitions[leaf->next] < shape->defined)
        return write_empty(writer, shape, "null", repetition, err);
    if (shape->kind == SHAPE_VALUE)
        return write_value(writer, leaf, err) && skip_entries(writer, shape, repetition, err);
    return shape->kind == SHAPE_STRUCT ? write_members(writer, shape, repetition, err)
                                       : write_elements(writer, shape, repetition, err);
}
/* NOLINTEND(misc-no-recursion) */

bool nested_write(struct nested_writer *writer, const struct shape *column, struct error *err)
{
    return write_shape(writer, column, 0, err) && has_room(writer, 0, err);
}
