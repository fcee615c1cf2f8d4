#include "proto/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/utf8.h"

static const struct {
    const char *name;
    int http_status;
} errors[] = {
#define X(constant, name, status) [constant] = {name, status},
    ERROR_LIST(X)
#undef X
};

void *allocate(size_t size, struct error *err)
{
    void *memory = calloc(1, size);
    if (!memory)
        (void)error_no_memory(err);
    return memory;
}

const char *error_name(enum error_code code)
{
    return errors[code].name;
}

int error_http_status(enum error_code code)
{
    return errors[code].http_status;
}

/* Replaces what is not UTF-8: a file name can hold any byte, and a cut can split a character. */
static void store_message(struct error *err, const char *message)
{
    size_t size = strlen(message);
    memcpy(err->message, message, size + 1);
    for (size_t at = 0; at < size; at++) {
        at += utf8_valid_prefix((struct text){message + at, size - at});
        if (at < size)
            err->message[at] = '?';
    }
}

/* A message that does not fit ends in three dots, by which redaction knows a secret that is cut. */
PRINTF_LIKE(3, 0)
static void format_into(char *out, size_t size, const char *format, va_list arguments)
{
    if (vsnprintf(out, size, format, arguments) >= (int)size)
        memcpy(out + size - sizeof "...", "...", sizeof "...");
}

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    /* Formatted into a copy, because the old message may be one of the arguments. */
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    format_into(message, sizeof message, format, arguments);
    va_end(arguments);
    err->code = code;
    store_message(err, message);
}

void error_prepend(struct error *err, const char *format, ...)
{
    /* A long context must leave room for the cause. */
    char context[ERROR_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    format_into(context, sizeof context, format, arguments);
    va_end(arguments);
    error_format(err, err->code, "%s: %s", context, err->message);
}

const char *error_quote(char out[QUOTED_SIZE], struct text text)
{
    const char *limit = out + QUOTED_SIZE - sizeof "\\xff...\"";
    char *at = out;
    *at++ = '"';
    while (text.size && at <= limit) {
        unsigned char byte = (unsigned char)text.data[0];
        size_t size = utf8_character_size(text);
        if (byte == '"' || byte == '\\')
            at += sprintf(at, "\\%c", byte);
        else if (byte == '\t' || byte == '\n' || byte == '\r')
            at += sprintf(at, "\\%c", byte == '\t' ? 't' : byte == '\n' ? 'n' : 'r');
        else if (size == 0 || byte < ' ' || byte == 0x7f)
            at += sprintf(at, "\\x%02x", byte);
        else
            at = mempcpy(at, text.data, size);
        text = text_between(text.data + (size ? size : 1), text.data + text.size);
    }
    sprintf(at, "%s\"", text.size ? "..." : "");
    return out;
}
