#include "daemon/reader/parquet/footer.h"

#include "daemon/reader/parquet/thrift.h"

/* The ids of fields, from parquet.thrift. */
enum { FILE_SCHEMA = 2, FILE_ROW_GROUPS = 4, FILE_ENCRYPTION = 8 };
enum {
    NODE_TYPE = 1,
    NODE_LENGTH,
    NODE_REPETITION,
    NODE_NAME,
    NODE_CHILDREN,
    NODE_CONVERTED_TYPE,
    NODE_SCALE,
    NODE_ID = 9,
    NODE_LOGICAL_TYPE,
};
enum { DECIMAL_SCALE = 1, TIME_IS_UTC = 1, TIME_UNIT = 2, INTEGER_IS_SIGNED = 2 };
enum { GROUP_CHUNKS = 1, GROUP_ROWS = 3 };
enum { CHUNK_PATH = 1, CHUNK_METADATA = 3 };
enum { METADATA_CODEC = 4, METADATA_ENTRIES, METADATA_DATA_AT = 9, METADATA_DICTIONARY_AT = 11 };

enum { MAGIC_SIZE = 4, TAIL_SIZE = 8, DEEPEST = 128, MILLISECOND = 1000000, MICROSECOND = 1000 };

/* What older writers give in place of a logical type. */
static const struct converted_type {
    enum logical_type logical;
    int unit;
    bool is_unsigned;
} converted_types[] = {
    [0] = {.logical = LOGICAL_STRING},
    [1] = {.logical = LOGICAL_MAP},
    [2] = {.logical = LOGICAL_MAP},
    [3] = {.logical = LOGICAL_LIST},
    [4] = {.logical = LOGICAL_ENUM},
    [5] = {.logical = LOGICAL_DECIMAL},
    [6] = {.logical = LOGICAL_DATE},
    [7] = {.logical = LOGICAL_TIME, .unit = MILLISECOND},
    [8] = {.logical = LOGICAL_TIME, .unit = MICROSECOND},
    [9] = {.logical = LOGICAL_TIMESTAMP, .unit = MILLISECOND},
    [10] = {.logical = LOGICAL_TIMESTAMP, .unit = MICROSECOND},
    [13] = {.logical = LOGICAL_INTEGER, .is_unsigned = true},
    [14] = {.logical = LOGICAL_INTEGER, .is_unsigned = true},
    [19] = {.logical = LOGICAL_JSON},
    [21] = {.logical = LOGICAL_INTERVAL},
};

static void annotate(struct schema_node *node, const struct thrift_value *field)
{
    struct thrift_struct choices = thrift_open(field[NODE_LOGICAL_TYPE]);
    node->logical = thrift_choice(&choices);
    uint64_t converted = (uint64_t)field[NODE_CONVERTED_TYPE].number;
    if (node->logical) {
        static const int units[THRIFT_FIELDS] = {[1] = MILLISECOND, MICROSECOND, 1};
        struct thrift_struct details = thrift_open(choices.field[node->logical]);
        struct thrift_struct unit = thrift_open(details.field[TIME_UNIT]);
        node->scale = node->logical == LOGICAL_DECIMAL ? details.field[DECIMAL_SCALE].number
                                                       : units[thrift_choice(&unit)];
        node->is_utc = node->logical == LOGICAL_TIMESTAMP && details.field[TIME_IS_UTC].number;
        node->is_unsigned =
            node->logical == LOGICAL_INTEGER && !details.field[INTEGER_IS_SIGNED].number;
    } else if (field[NODE_CONVERTED_TYPE].present && converted < COUNT_OF(converted_types)) {
        const struct converted_type *type = &converted_types[converted];
        node->logical = type->logical;
        node->scale = type->unit ?: field[NODE_SCALE].number;
        node->is_utc = type->logical == LOGICAL_TIMESTAMP;
        node->is_unsigned = type->is_unsigned;
    }
}

static bool take_node(struct text *rest, struct schema_node *node)
{
    static const uint32_t widths[PHYSICAL_GROUP + 1] = {1, 4, 8, 12, 4, 8};
    struct thrift_struct element;
    const struct thrift_value *field = element.field;
    if (!thrift_take(rest, &element) || (uint64_t)field[NODE_CHILDREN].number > rest->size ||
        (uint64_t)field[NODE_REPETITION].number > REPETITION_REPEATED)
        return false;
    *node = (struct schema_node){
        .name = field[NODE_NAME].bytes.size ? field[NODE_NAME].bytes : TEXT(""),
        .id = field[NODE_ID].present ? field[NODE_ID].number : -1,
        .children = (uint32_t)field[NODE_CHILDREN].number,
        .physical = PHYSICAL_GROUP,
        .repetition = (enum repetition)field[NODE_REPETITION].number,
    };
    annotate(node, field);
    if (node->children || !field[NODE_TYPE].present)
        return true;
    if ((uint64_t)field[NODE_TYPE].number >= PHYSICAL_GROUP)
        return false;
    node->physical = (enum physical_type)field[NODE_TYPE].number;
    node->width = widths[node->physical];
    if (node->physical != PHYSICAL_FIXED_BYTES)
        return true;
    node->width = (uint32_t)field[NODE_LENGTH].number;
    return field[NODE_LENGTH].number > 0 && field[NODE_LENGTH].number <= INT32_MAX;
}

/* Returns the end of the subtree, or NULL. NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST */
static struct schema_node *take_subtree(struct parquet_footer *footer, struct text *rest,
                                        struct schema_node *node, size_t room, unsigned depth)
{
    if (!room || depth == DEEPEST || !take_node(rest, node))
        return NULL;
    if (depth && node->physical != PHYSICAL_GROUP)
        node->chunk = footer->leaves++;
    struct schema_node *next = node + 1;
    for (uint32_t i = 0; next && i < node->children; i++)
        next = take_subtree(footer, rest, next, room - (size_t)(next - node), depth + 1);
    node->end = next;
    return next;
}

static bool read_schema(struct parquet_footer *footer, struct thrift_value list, struct error *err)
{
    size_t count = (size_t)list.number;
    if (!count || count > list.bytes.size)
        return parquet_damaged(err, "it has no schema");
    if (!region_reserve(&footer->nodes, count * sizeof(struct schema_node), err))
        return false;
    struct schema_node *root = (struct schema_node *)footer->nodes.data;
    footer->root = root;
    if (take_subtree(footer, &list.bytes, root, count, 0) != root + count)
        return parquet_damaged(err, "its schema is malformed or nests too deeply");
    return region_reserve(&footer->chunks, footer->leaves * sizeof(struct text), err);
}

static bool refuse_encrypted(struct error *err)
{
    return error_set(err, ERROR_BAD_DATA,
                     "the Parquet file is encrypted, which cannot be read; write it without "
                     "Parquet's own encryption");
}

bool footer_read(struct parquet_footer *footer, struct whole_file *file, struct error *err)
{
    char tail[TAIL_SIZE] = {0};
    if (file->size >= MAGIC_SIZE + TAIL_SIZE &&
        !whole_file_read(file, file->size - TAIL_SIZE, TAIL_SIZE, tail, err))
        return false;
    struct text magic = {tail + TAIL_SIZE - MAGIC_SIZE, MAGIC_SIZE};
    if (text_is(magic, "PARE"))
        return refuse_encrypted(err);
    size_t size = wire_load32(tail);
    if (!text_is(magic, "PAR1") || size > file->size - MAGIC_SIZE - TAIL_SIZE)
        return error_set(err, ERROR_BAD_DATA,
                         "the Parquet file has no footer, so it is cut short or still being "
                         "written; write the whole file again");
    if (!region_reserve(&footer->bytes, size, err) ||
        !whole_file_read(file, file->size - TAIL_SIZE - size, size, footer->bytes.data, err))
        return false;
    struct thrift_struct metadata;
    if (!thrift_take(&(struct text){footer->bytes.data, size}, &metadata) ||
        !metadata.field[FILE_ROW_GROUPS].present)
        return parquet_damaged(err, "its footer is malformed");
    if (metadata.field[FILE_ENCRYPTION].present)
        return refuse_encrypted(err);
    footer->groups_left = (uint64_t)metadata.field[FILE_ROW_GROUPS].number;
    footer->groups = metadata.field[FILE_ROW_GROUPS].bytes;
    return read_schema(footer, metadata.field[FILE_SCHEMA], err);
}

bool footer_next_group(struct parquet_footer *footer, uint64_t *rows, struct error *err)
{
    struct thrift_struct group;
    bool sound = thrift_take(&footer->groups, &group) && group.field[GROUP_ROWS].present &&
                 group.field[GROUP_ROWS].number >= 0 &&
                 group.field[GROUP_CHUNKS].number == footer->leaves;
    footer->groups_left--;
    *rows = (uint64_t)group.field[GROUP_ROWS].number;
    struct text rest = group.field[GROUP_CHUNKS].bytes;
    for (uint32_t i = 0; sound && i < footer->leaves; i++) {
        ((struct text *)footer->chunks.data)[i] = rest;
        sound = thrift_take(&rest, &group);
    }
    return sound || parquet_damaged(err, "a row group does not fit the schema");
}

bool footer_find_chunk(const struct parquet_footer *footer, const struct schema_node *leaf,
                       struct chunk_place *place, struct error *err)
{
    struct text text = ((const struct text *)footer->chunks.data)[leaf->chunk];
    struct thrift_struct chunk = thrift_open((struct thrift_value){.bytes = text});
    if (chunk.field[CHUNK_PATH].bytes.size)
        return error_set(err, ERROR_BAD_DATA,
                         "the Parquet file only sums up others, such as %s; read those instead",
                         QUOTED(chunk.field[CHUNK_PATH].bytes));
    struct thrift_struct metadata = thrift_open(chunk.field[CHUNK_METADATA]);
    int64_t data_at = metadata.field[METADATA_DATA_AT].number;
    int64_t dictionary_at = metadata.field[METADATA_DICTIONARY_AT].number;
    /* Some writers give 0 for a dictionary that is not there, or that lies at `data_at`. */
    *place = (struct chunk_place){
        .offset =
            (uint64_t)(dictionary_at > 0 && dictionary_at < data_at ? dictionary_at : data_at),
        .entries = (uint64_t)metadata.field[METADATA_ENTRIES].number,
        .codec = metadata.field[METADATA_CODEC].number,
    };
    return true;
}

void footer_free(struct parquet_footer *footer)
{
    region_free(&footer->bytes);
    region_free(&footer->nodes);
    region_free(&footer->chunks);
}
