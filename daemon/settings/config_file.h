/* Reading a config file, which goes on after a mistake so that all of them are reported at once. */
#pragma once

#include "daemon/settings/known.h"

struct mistakes {
    size_t count;
    struct error *last;
    void (*report_earlier)(const struct error *mistake); /* may be NULL */
};

/* Records the error. `where` says where it lies, or is NULL. Always false. */
bool mistakes_add(struct mistakes *mistakes, const char *where, struct error *err);

/* As fields_read, but it expands each ${NAME} in `object` first, and records every mistake. */
bool config_file_read_fields(const struct config_field *fields, json_t *object, void *target,
                             const struct field_context *context, const char *where,
                             struct mistakes *mistakes);

/* The file's document, or NULL after a mistake. `parse` is one of those in document.h. */
json_t *config_file_parse(const char *path, json_t *(*parse)(struct text, struct error *),
                          struct mistakes *mistakes);

/* table_files.c: adds the tables of the file at `path`, and those of the included folders. */
void config_read_tables(struct config *config, json_t *tables, const char *path,
                        struct mistakes *mistakes);

/* token_files.c: reads `token_file`, `admin_token_file` and the file's `tokens`. */
void config_read_grants(struct config *config, json_t *tokens, const char *path,
                        struct mistakes *mistakes);

#define WHERE(...) where_format((char[ERROR_MESSAGE_SIZE]){0}, __VA_ARGS__)
const char *where_format(char out[ERROR_MESSAGE_SIZE], const char *format, ...) PRINTF_LIKE(2, 3);
