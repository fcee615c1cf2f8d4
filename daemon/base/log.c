#include "daemon/base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "daemon/base/redact.h"
#include "proto/json_write.h"
#include "proto/timestamp.h"

static atomic_bool as_json;
static atomic_bool is_quiet;

static const char *const level_names[] = {
    [LEVEL_ERROR] = "error",
    [LEVEL_WARNING] = "warning",
    [LEVEL_INFO] = "info",
};

void log_use_json(bool json)
{
    as_json = json;
}

void log_set_quiet(bool quiet)
{
    is_quiet = quiet;
}

static void append_on_one_line(struct buffer *line, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7f)
            buffer_printf(line, "\\x%02x", byte);
        else
            buffer_append_byte(line, *text);
    }
}

static void write_text(struct buffer *line, const char *time, enum log_level level,
                       const char *table, const char *message)
{
    buffer_printf(line, "%s %s ", time, level_names[level]);
    if (table) {
        append_on_one_line(line, table);
        buffer_append_string(line, ": ");
    }
    append_on_one_line(line, message);
}

static void write_json(struct buffer *line, const char *time, enum log_level level,
                       const char *table, const char *message)
{
    buffer_printf(line, "{\"time\":\"%s\",\"level\":\"%s\",", time, level_names[level]);
    if (table) {
        buffer_append_string(line, "\"table\":");
        json_write_string(line, text_of(table));
        buffer_append_byte(line, ',');
    }
    buffer_append_string(line, "\"message\":");
    json_write_string(line, text_of(message));
    buffer_append_byte(line, '}');
}

void log_event(enum log_level level, const char *table, const char *format, ...)
{
    if (is_quiet)
        return;
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char time[TIMESTAMP_SIZE];
    timestamp_format(time, timestamp_now());
    struct buffer line = {0};
    struct buffer redacted = {0};
    redact_append(&redacted, text_of(message));
    (as_json ? write_json : write_text)(&line, time, level, table,
                                        buffer_string(&redacted) ?: "out of memory");
    buffer_free(&redacted);
    buffer_append_byte(&line, '\n');
    if (!line.failed)
        fwrite(line.data, 1, line.size, stderr);
    buffer_free(&line);
}
