#include "daemon/settings/known.h"

#define SECOND_MS 1000
#define DAY_MS (86400 * (int64_t)SECOND_MS)
#define GIB ((uint64_t)1 << 30)
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* The order of the fields goes into stored digests: add to it, never change it. */

#define AT(member) .offset = offsetof(struct s3_options, member)
const struct config_field s3_fields[] = {
    {"endpoint", AT(endpoint), FIELD_TEXT, TRAIT_POSITIVE | TRAIT_PRIVILEGED},
    {"region", AT(region), FIELD_TEXT, TRAIT_POSITIVE},
    {"profile", AT(profile), FIELD_TEXT, TRAIT_POSITIVE | TRAIT_PRIVILEGED},
    {"role_arn", AT(role_arn), FIELD_TEXT, TRAIT_POSITIVE | TRAIT_PRIVILEGED},
    {"external_id", AT(external_id), FIELD_TEXT, TRAIT_POSITIVE | TRAIT_PRIVILEGED},
    {"anonymous", AT(anonymous), FIELD_FLAG},
    {"requester_pays", AT(requester_pays), FIELD_FLAG},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct limits, member)
const struct config_field limit_fields[] = {
    {"head", AT(head), FIELD_SIZE, TRAIT_POSITIVE, .greatest = GIB},
    {"body", AT(body), FIELD_SIZE, TRAIT_POSITIVE},
    {"keys", AT(keys), FIELD_COUNT, TRAIT_POSITIVE},
    {"answer", AT(answer), FIELD_SIZE, TRAIT_POSITIVE},
    {"key", AT(key), FIELD_SIZE, TRAIT_POSITIVE | TRAIT_ALLOWANCE, .greatest = GIB},
    {"row", AT(row), FIELD_SIZE, TRAIT_POSITIVE | TRAIT_ALLOWANCE, .greatest = GIB},
    {"columns", AT(columns), FIELD_COUNT, TRAIT_POSITIVE | TRAIT_ALLOWANCE, .greatest = 65536},
    {"nesting", AT(nesting), FIELD_COUNT, TRAIT_POSITIVE | TRAIT_ALLOWANCE, .greatest = 1024},
    {"memory", AT(memory), FIELD_SIZE, TRAIT_POSITIVE},
    {"buffered", AT(buffered), FIELD_SIZE, TRAIT_POSITIVE},
    {"head_timeout", AT(head_timeout_ms), FIELD_DURATION, TRAIT_POSITIVE},
    {"idle", AT(idle_ms), FIELD_DURATION, TRAIT_POSITIVE},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct delete_rule, member)
static const struct config_field delete_fields[] = {
    {"column", AT(column), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"values", AT(values), FIELD_NAMES, TRAIT_SHAPE | TRAIT_POSITIVE | TRAIT_BARE},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct range_rule, member)
static const struct config_field range_fields[] = {
    {"from", AT(from), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"to", AT(to), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"type", AT(type), FIELD_CHOICE, TRAIT_SHAPE, CHOICES("number", "time", "ip")},
    {"to_exclusive", AT(to_exclusive), FIELD_FLAG, TRAIT_SHAPE},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct tls_options, member)
static const struct config_field tls_fields[] = {
    {"certificate_file", AT(certificate_file), FIELD_TEXT, TRAIT_PATH},
    {"key_file", AT(key_file), FIELD_TEXT, TRAIT_PATH},
    {"client_ca_file", AT(client_ca_file), FIELD_TEXT, TRAIT_PATH},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct grant, member)
const struct config_field grant_fields[] = {
    {"name", AT(name), FIELD_TEXT, TRAIT_POSITIVE},
    {"file", AT(file), FIELD_TEXT, TRAIT_PATH},
    {"tables", AT(tables), FIELD_NAMES, TRAIT_POSITIVE},
    {"admin", AT(admin), FIELD_FLAG},
    {"allow_sources", AT(allow_sources), FIELD_NAMES, TRAIT_PATH | TRAIT_POSITIVE},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct config, member)
const struct config_field config_fields[] = {
    {"tables", .type = FIELD_OTHER, TRAIT_VERBATIM},
    {"listen", AT(settings.listen), FIELD_NAMES, TRAIT_POSITIVE},
    {"threads", AT(settings.threads), FIELD_COUNT, TRAIT_POSITIVE, .greatest = 1024},
    {"state_dir", AT(settings.state_dir), FIELD_TEXT, TRAIT_PATH},
    {"token_file", AT(token_file), FIELD_TEXT, TRAIT_PATH},
    {"admin_token_file", AT(admin_token_file), FIELD_TEXT, TRAIT_PATH},
    {"public", AT(settings.public), FIELD_FLAG},
    {"share_tables", AT(settings.share_tables), FIELD_FLAG},
    {"allow_sources", AT(settings.allow_sources), FIELD_NAMES, TRAIT_PATH},
    {"history_bytes", AT(settings.history_bytes), FIELD_SIZE},
    {"log_format", AT(log_format), FIELD_CHOICE, CHOICES("text", "json")},
    {"drain_timeout", AT(settings.drain_timeout_ms), FIELD_DURATION},
    {"s3", AT(settings.s3), FIELD_GROUP, .group = s3_fields},
    {"limits", AT(settings.limits), FIELD_GROUP, .group = limit_fields},
    {"$schema", .type = FIELD_OTHER, TRAIT_VERBATIM},
    {"include", AT(include), FIELD_NAMES, TRAIT_PATH},
    {"tokens", .type = FIELD_OTHER, TRAIT_VERBATIM},
    {"tls", AT(tls), FIELD_GROUP, .group = tls_fields},
    {0},
};
#undef AT

#define AT(member) .offset = offsetof(struct table_settings, member)
#define ROW_SHAPE (TRAIT_SHAPE | FOR_ROWS)
#define SEGMENT_SHAPE (TRAIT_SHAPE | FOR_SEGMENTS)
#define SEGMENT_ORIGIN (TRAIT_ORIGIN | FOR_SEGMENTS)
#define SECRET_FILE (TRAIT_PATH | TRAIT_PRIVILEGED)
const struct config_field table_fields[] = {
    {"source", AT(source.url), FIELD_TEXT, TRAIT_PATH},
    {"map", AT(source.inline_map), FIELD_TEXT, TRAIT_ORIGIN | FOR_ROWS | TRAIT_VERBATIM},
    {"kind", AT(kind), FIELD_CHOICE, TRAIT_SHAPE | TRAIT_KEY, CHOICES("rows", "segments")},
    {"poll", AT(poll_ms), FIELD_DURATION, TRAIT_POSITIVE | TRAIT_NEVER},
    {"settle", AT(source.settle_ms), FIELD_DURATION},

    {"key", AT(read.key), FIELD_NAMES, TRAIT_SHAPE | TRAIT_KEY | TRAIT_POSITIVE},
    {"value", AT(read.value), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"columns", AT(rules.columns), FIELD_NAMES, ROW_SHAPE | TRAIT_POSITIVE},
    {"key_separator", AT(rules.key_separator), FIELD_TEXT, ROW_SHAPE | TRAIT_KEY},
    {"key_type", AT(rules.key_type), FIELD_CHOICE, ROW_SHAPE,
     CHOICES("text", "integer", "ip", "domain", "prefix")},
    {"ignore_case", AT(rules.ignore_case), FIELD_FLAG, ROW_SHAPE},
    {"on_duplicate", AT(rules.on_duplicate), FIELD_CHOICE, ROW_SHAPE,
     CHOICES("reject", "first", "last", "merge", "collect")},
    {"null_values", AT(rules.null_values), FIELD_NAMES, ROW_SHAPE},
    {"reverse", AT(rules.reverse), FIELD_FLAG, ROW_SHAPE},
    {"unique_values", AT(rules.unique_values), FIELD_FLAG, ROW_SHAPE},
    {"require_value", AT(rules.require_value), FIELD_FLAG, ROW_SHAPE},
    {"values_as_text", AT(rules.values_as_text), FIELD_FLAG, ROW_SHAPE},

    {"format", AT(read.format), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"delimiter", AT(read.delimiter), FIELD_TEXT, ROW_SHAPE | TRAIT_POSITIVE},
    {"header", AT(read.header), FIELD_NAMES, ROW_SHAPE},
    {"encoding", AT(read.encoding), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"max_bad_rows", AT(read.max_bad_rows), FIELD_COUNT, TRAIT_ALLOWANCE},
    {"skip_lines", AT(read.skip_lines), FIELD_COUNT, ROW_SHAPE},
    {"quoting", AT(read.quoting), FIELD_FLAG, ROW_SHAPE},
    {"ragged_rows", AT(read.ragged_rows), FIELD_FLAG, ROW_SHAPE},
    {"key_position", AT(read.key_position), FIELD_COUNT, ROW_SHAPE | TRAIT_KEY | TRAIT_POSITIVE},
    {"value_position", AT(read.value_position), FIELD_COUNT, ROW_SHAPE | TRAIT_POSITIVE},

    {"select", AT(source.select), FIELD_CHOICE, TRAIT_ORIGIN | FOR_ROWS,
     CHOICES("all", "newest_file", "newest_folder")},
    {"match", AT(source.match), FIELD_TEXT, TRAIT_ORIGIN | TRAIT_POSITIVE},
    {"require_success", AT(source.require_success), FIELD_FLAG},

    {"max_shrink", AT(max_shrink), FIELD_FRACTION},
    {"min_rows", AT(min_rows), FIELD_COUNT},
    {"max_age", AT(max_age_ms), FIELD_DURATION, TRAIT_POSITIVE},
    {"history", AT(history_ms), FIELD_DURATION},
    {"required", AT(required), FIELD_FLAG},

    {"connect_timeout", AT(source.connect_timeout_ms), FIELD_DURATION, TRAIT_POSITIVE},
    {"stall_timeout", AT(source.stall_timeout_ms), FIELD_DURATION, TRAIT_POSITIVE},
    {"ca_file", AT(source.ca_file), FIELD_TEXT, SECRET_FILE},
    {"s3", AT(source.s3), FIELD_GROUP, .group = s3_fields},
    {"headers", AT(source.headers), FIELD_PAIRS, TRAIT_PRIVILEGED},
    {"header_files", AT(source.header_files), FIELD_PAIRS, SECRET_FILE},
    {"query", AT(source.query), FIELD_TEXT, TRAIT_ORIGIN | TRAIT_POSITIVE | TRAIT_VERBATIM},
    {"change_query", AT(source.change_query), FIELD_TEXT, TRAIT_POSITIVE | TRAIT_VERBATIM},
    {"reread_after", AT(source.reread_after_ms), FIELD_DURATION, TRAIT_POSITIVE | TRAIT_NEVER},
    {"password_file", AT(source.password_file), FIELD_TEXT, SECRET_FILE},
    {"properties", AT(source.properties), FIELD_PAIRS, TRAIT_PRIVILEGED | TRAIT_BARE},
    {"property_files", AT(source.property_files), FIELD_PAIRS, SECRET_FILE},

    {"id_separator", AT(segments.id_separator), FIELD_TEXT, SEGMENT_SHAPE | TRAIT_POSITIVE},
    {"segment_separator", AT(segments.segment_separator), FIELD_TEXT,
     SEGMENT_SHAPE | TRAIT_POSITIVE},
    {"max_lines", AT(segments.max_lines), FIELD_COUNT, SEGMENT_SHAPE | TRAIT_POSITIVE},
    {"ids_only", AT(segments.ids_only), FIELD_FLAG, SEGMENT_SHAPE},
    {"cache_parsed", AT(segments.cache_parsed), FIELD_FLAG, FOR_SEGMENTS},
    {"build_memory", AT(segments.build_memory), FIELD_SIZE, FOR_SEGMENTS | TRAIT_POSITIVE},
    {"folders", AT(source.dated.folders), FIELD_NAMES,
     SEGMENT_ORIGIN | TRAIT_POSITIVE | TRAIT_BARE},
    {"last_folders", AT(source.dated.last_folders), FIELD_COUNT, SEGMENT_ORIGIN | TRAIT_POSITIVE},
    {"child_folder", AT(source.dated.child_folder), FIELD_TEXT, SEGMENT_ORIGIN | TRAIT_POSITIVE},
    {"numeric_folders_only", AT(source.dated.numeric_only), FIELD_FLAG, SEGMENT_ORIGIN},
    {"skip_compressed_folders", AT(source.dated.skip_compressed), FIELD_FLAG, SEGMENT_ORIGIN},
    {"sample", AT(source.dated.sample), FIELD_FLAG, SEGMENT_ORIGIN},

    {"serve_from", AT(residence), FIELD_CHOICE, FOR_ROWS, CHOICES("memory", "disk")},
    {"delete_when", AT(rules.delete_when), FIELD_GROUP, FOR_ROWS, .group = delete_fields},
    {"publish", AT(publish), FIELD_TEXT, TRAIT_PATH | TRAIT_PRIVILEGED},
    {"follow", AT(follow), FIELD_TEXT, TRAIT_PATH},

    {"sheet", AT(read.sheet), FIELD_TEXT, TRAIT_SHAPE | TRAIT_POSITIVE},
    {"rows_at", AT(read.rows_at), FIELD_TEXT, ROW_SHAPE | TRAIT_POSITIVE},
    {"escape", AT(read.escape), FIELD_CHOICE, ROW_SHAPE, CHOICES("auto", "none", "backslash")},
    {"comment", AT(read.comment), FIELD_TEXT, ROW_SHAPE | TRAIT_POSITIVE | TRAIT_BARE},
    {"skip_footer", AT(read.skip_footer), FIELD_COUNT, ROW_SHAPE},
    {"types", AT(read.types), FIELD_PAIRS, ROW_SHAPE | TRAIT_POSITIVE},

    {"publish_grace", AT(publish_grace_ms), FIELD_DURATION},
    {"description", AT(description), FIELD_TEXT},
    {"text", AT(source.inline_text), FIELD_TEXT, TRAIT_ORIGIN | FOR_ROWS | TRAIT_VERBATIM},
    {"range", AT(rules.range), FIELD_GROUP, FOR_ROWS, .group = range_fields},
    {0},
};
#undef AT

struct settings settings_defaults(void)
{
    static const char *const loopback[] = {"127.0.0.1:7070"};
    return (struct settings){
        .listen = {loopback, 1},
        .listen_is_default = true,
        .history_bytes = 10 * GIB,
        .share_tables = true,
        .drain_timeout_ms = 10 * SECOND_MS,
        .limits = DEFAULT_LIMITS,
    };
}

struct table_settings table_defaults(void)
{
    return (struct table_settings){
        .source = {.settle_ms = SETTLE_DEFAULT,
                   .dated = {.numeric_only = true},
                   .connect_timeout_ms = 10 * SECOND_MS,
                   .stall_timeout_ms = 30 * SECOND_MS,
                   .reread_after_ms = DAY_MS / 24},
        .read = {.quoting = true},
        .rules = {.key_separator = "-"},
        .segments = {.id_separator = "\t", .segment_separator = ",", .build_memory = GIB / 2},
        .poll_ms = REMOTE_POLL_MS,
        .history_ms = 14 * DAY_MS,
        .publish_grace_ms = 600 * SECOND_MS,
        .max_shrink = 0.5,
        .min_rows = 1,
        .required = true,
    };
}
