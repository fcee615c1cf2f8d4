#include "daemon/reader/parquet/plan.h"

#include "daemon/reader/types.h"
#include "proto/utf8.h"

/* `types` asks for hex of a column itself, or of the binary values somewhere inside it. */
enum hex_scope { HEX_NONE, HEX_BINARY, HEX_ALL };

/* A node of the file's schema, with what the walk down to it has found. */
struct plan_field {
    struct text name;
    const struct schema_node *node;        /* NULL if the file lacks a declared field */
    const struct declared_field *declared; /* or NULL */
    struct levels levels;                  /* above the node, or for an element at it */
    bool is_column;
    bool is_element; /* its repetition has already made a list */
    bool is_pruned;  /* settings name only some of its members */
    enum hex_scope hex;
};

struct planner {
    struct read_plan *plan;
    struct input *input;
    uint32_t column;
    struct buffer path; /* the dotted name of the current field */
};

enum naming { NAMED_NOT, NAMED_IN_PART, NAMED_WHOLE };

static enum naming naming_by(const char *setting, struct text path)
{
    if (!setting)
        return NAMED_NOT;
    if (name_matches_loosely(text_of(setting), path))
        return NAMED_WHOLE;
    for (const char *dot = setting; (dot = strchr(dot, '.')); dot++)
        if (name_matches_loosely(text_between(setting, dot), path))
            return NAMED_IN_PART;
    return NAMED_NOT;
}

static enum naming naming_of(const struct planner *planner)
{
    const struct read_options *options = planner->input->options;
    const struct name_list lists[] = {
        options->key, options->columns, {&options->value, 1}, {&options->delete_column, 1}};
    enum naming most = NAMED_NOT;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list].count; i++) {
            enum naming naming = naming_by(lists[list].names[i], buffer_text(&planner->path));
            most = naming > most ? naming : most;
        }
    }
    return most;
}

static const struct schema_node *find_stored(const struct schema_node *group,
                                             const struct declared_field *declared)
{
    struct text name = text_of(declared->stored_name);
    for (const struct schema_node *node = group + 1; node < group->end; node = node->end)
        if (declared->id >= 0 && node->id >= 0 ? node->id == declared->id
                                               : text_equal(node->name, name))
            return node;
    /* Spark, which defines these tables, ignores letter case. */
    for (const struct schema_node *node = group + 1; node < group->end; node = node->end)
        if (declared->id < 0 && text_equal_ignoring_case(node->name, name))
            return node;
    return NULL;
}

/* Moves `member`, which starts as zeros, to a struct's next one. False after the last. */
static bool next_member(const struct plan_field *group, struct plan_field *member)
{
    const struct declared_field *declared = group->declared;
    struct plan_field next = {.levels = group->levels, .hex = group->hex ? HEX_BINARY : HEX_NONE};
    if (declared && declared->type == DECLARED_STRUCT) {
        size_t index = member->declared ? (size_t)(member->declared - declared->fields) + 1 : 0;
        if (index == declared->count)
            return false;
        next.declared = &declared->fields[index];
        next.name = text_of(next.declared->name);
        next.node = find_stored(group->node, next.declared);
    } else {
        next.node = member->node ? member->node->end : group->node + 1;
        if (next.node == group->node->end)
            return false;
        next.name = next.node->name;
    }
    *member = next;
    return true;
}

/* Part `index` of a list or map whose repeated node is `repeated`. */
static struct plan_field part_of(const struct plan_field *whole, const struct schema_node *repeated,
                                 const struct schema_node *node, size_t index)
{
    const struct declared_field *declared = whole->declared;
    bool is_declared = declared && declared->type != DECLARED_STRUCT && index < declared->count;
    return (struct plan_field){
        .node = node,
        .declared = is_declared ? &declared->fields[index] : NULL,
        .levels = {whole->levels.definition + 1, whole->levels.repetition + 1},
        .is_element = node == repeated,
        .hex = whole->hex ? HEX_BINARY : HEX_NONE,
    };
}

/* Older writers leave out the middle one of a list's three levels; these are the format's rules. */
static const struct schema_node *element_of(const struct schema_node *list)
{
    const struct schema_node *repeated = list + 1;
    bool is_element = repeated->children != 1 || repeated[1].repetition == REPETITION_REPEATED ||
                      text_is(repeated->name, "array") ||
                      (repeated->name.size == list->name.size + strlen("_tuple") &&
                       text_ends_with(repeated->name, "_tuple"));
    return is_element ? repeated : repeated + 1;
}

static bool add_leaf(struct planner *planner, const struct plan_field *field, struct error *err)
{
    struct read_plan *plan = planner->plan;
    if (plan->leaf_count >= planner->input->limits->columns)
        return error_set(err, ERROR_TOO_LARGE,
                         "with their members, there are more columns than limits.columns (%" PRIu64
                         "); name those to keep in `columns`, or raise the limit",
                         planner->input->limits->columns);
    if (!region_reserve(&plan->leaf_memory, (plan->leaf_count + 1) * sizeof(struct leaf), err))
        return false;
    plan->leaves = (struct leaf *)plan->leaf_memory.data;
    enum declared_type declared = field->declared ? field->declared->type : DECLARED_OTHER;
    bool as_hex = field->hex == HEX_ALL || (field->hex && field->node->logical == LOGICAL_NONE);
    plan->leaves[plan->leaf_count++] = (struct leaf){
        .node = field->node,
        .spelling = spelling_of(field->node, declared, as_hex),
        .greatest = field->levels,
        .column = planner->column,
        .is_nested = !field->is_column,
    };
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): at most twice as deep as the schema, which footer.c bounds */
static bool add_shape(struct planner *planner, struct plan_field field, struct error *err);

static bool add_named(struct planner *planner, struct plan_field field, bool only_if_named,
                      struct error *err)
{
    size_t above = planner->path.size;
    if (!field.is_column)
        buffer_append_byte(&planner->path, '.');
    buffer_append_text(&planner->path, field.name);
    if (planner->path.failed)
        return error_no_memory(err);
    const struct read_options *options = planner->input->options;
    bool may_prune = only_if_named || (field.is_column && options->columns.count);
    enum naming naming = may_prune ? naming_of(planner) : NAMED_WHOLE;
    field.is_pruned = naming == NAMED_IN_PART;
    if (column_type_of(options, buffer_text(&planner->path)) == TYPE_HEX)
        field.hex = HEX_ALL;
    bool added = (only_if_named && naming == NAMED_NOT) || add_shape(planner, field, err);
    planner->path.size = above;
    return added;
}

/* Adds what lies below a shape, and says which kind that makes it. */
static bool add_parts(struct planner *planner, const struct plan_field *field,
                      enum shape_kind *kind, struct error *err)
{
    const struct schema_node *node = field->node;
    *kind = SHAPE_LIST;
    if (node->repetition == REPETITION_REPEATED && !field->is_element)
        return add_shape(planner, part_of(field, node, node, 0), err);
    if (node->physical != PHYSICAL_GROUP) {
        *kind = SHAPE_VALUE;
        return add_leaf(planner, field, err);
    }
    const struct schema_node *repeated = node + 1;
    bool wraps = node->children == 1 && repeated->repetition == REPETITION_REPEATED;
    if (wraps && node->logical == LOGICAL_MAP && repeated->children == 2) {
        *kind = SHAPE_MAP;
        return add_shape(planner, part_of(field, repeated, repeated + 1, 0), err) &&
               add_shape(planner, part_of(field, repeated, repeated[1].end, 1), err);
    }
    /* A map that has only keys is a list of them. */
    if (wraps && (node->logical == LOGICAL_LIST || node->logical == LOGICAL_MAP))
        return add_shape(planner, part_of(field, repeated, element_of(node), 0), err);
    *kind = SHAPE_STRUCT;
    for (struct plan_field member = {0}; next_member(field, &member);)
        if (!add_named(planner, member, field->is_pruned, err))
            return false;
    return true;
}

static bool add_shape(struct planner *planner, struct plan_field field, struct error *err)
{
    struct read_plan *plan = planner->plan;
    const struct schema_node *node = field.node;
    if (utf8_valid_prefix(field.name) < field.name.size)
        return parquet_damaged(err, "a name is not UTF-8");
    if (node && (node->logical == LOGICAL_VARIANT ||
                 (field.declared && field.declared->type == DECLARED_VARIANT)))
        return error_set(err, ERROR_BAD_DATA,
                         "%s is a variant, which cannot be read; write it as JSON text, or leave "
                         "it out of `columns`",
                         QUOTED(buffer_text(&planner->path)));
    uint32_t index = plan->shape_count;
    if (!region_reserve(&plan->shape_memory, (index + 1ULL) * sizeof(struct shape), err))
        return false;
    plan->shapes = (struct shape *)plan->shape_memory.data;
    plan->shape_count++;
    field.levels.definition += node && node->repetition == REPETITION_OPTIONAL;
    struct shape shape = {
        .name = field.name,
        .column = planner->column,
        .first_leaf = plan->leaf_count,
        .defined = field.levels.definition,
        .repetition = field.levels.repetition + 1,
    };
    if (node && !add_parts(planner, &field, &shape.kind, err))
        return false;
    shape.size = plan->shape_count - index;
    shape.leaf_count = plan->leaf_count - shape.first_leaf;
    plan->shapes[index] = shape;
    return true;
}
/* NOLINTEND(misc-no-recursion) */

static bool check_is_new(const struct read_plan *plan, struct text name, struct error *err)
{
    for (uint32_t i = 0; i < plan->shape_count; i += plan->shapes[i].size)
        if (text_equal(plan->shapes[i].name, name))
            return error_set(err, ERROR_BAD_DATA,
                             "two columns are called %s; rename one, or leave them out of "
                             "`columns`",
                             QUOTED(name));
    return true;
}

static bool offer_column(struct planner *planner, struct plan_field field, struct error *err)
{
    struct input *input = planner->input;
    if (utf8_valid_prefix(field.name) < field.name.size)
        return parquet_damaged(err, "a name is not UTF-8") || error_wrap(err, "%s", input->name);
    input_note_column(input, field.name);
    if (!input->options->key.count)
        return true;
    if (!input->sink->column(input->sink, field.name, &planner->column, err))
        return false;
    if (planner->column == COLUMN_IGNORED)
        return true;
    field.is_column = true;
    planner->plan->column_count++;
    return (check_is_new(planner->plan, field.name, err) &&
            add_named(planner, field, false, err)) ||
           error_wrap(err, "%s", input->name);
}

bool read_plan_make(struct read_plan *plan, struct input *input, const struct schema_node *root,
                    const struct declared_field *declared, struct error *err)
{
    struct planner planner = {.plan = plan, .input = input};
    const struct plan_field row = {.node = root, .declared = declared};
    bool made = true;
    for (struct plan_field column = {0}; made && next_member(&row, &column);)
        made = offer_column(&planner, column, err);
    buffer_free(&planner.path);
    return made && (input->options->key.count || input_refuse_keyless(input, 1, err));
}

void read_plan_free(struct read_plan *plan)
{
    for (uint32_t i = 0; i < plan->leaf_count; i++)
        leaf_free(&plan->leaves[i]);
    region_free(&plan->leaf_memory);
    region_free(&plan->shape_memory);
}
