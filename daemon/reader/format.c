/* Choosing a format, and checking the settings that do. */
#include "daemon/reader/format.h"

#include <strings.h>

#include "daemon/reader/csv/options.h"
#include "daemon/reader/transcode.h"
#include "proto/utf8.h"

static const struct format *const formats[] = {
    &format_json, &format_csv,     &format_tsv,   &format_json_pairs,
    &format_text, &format_parquet, &format_delta, &format_xlsx,
};

static const struct format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcasecmp(formats[i]->name, name) == 0)
            return formats[i];
    }
    return NULL;
}

const struct format *format_for_content(struct text start)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->recognises && formats[i]->recognises(start))
            return formats[i];
    }
    return format_archive.recognises(start) ? &format_archive : NULL;
}

static bool take_extension(struct text *name, const char *extension)
{
    size_t size = strlen(extension);
    if (name->size < size || strncasecmp(name->data + name->size - size, extension, size) != 0)
        return false;
    name->size -= size;
    return true;
}

const struct format *format_for_file(const struct read_options *options, const char *name)
{
    static const char *const compressed[] = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"};
    if (options->format)
        return format_named(options->format);
    struct text rest = text_of(name);
    for (size_t i = 0; i < COUNT_OF(compressed); i++)
        take_extension(&rest, compressed[i]);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        for (const char *const *extension = formats[i]->extensions; *extension; extension++) {
            if (take_extension(&rest, *extension))
                return formats[i];
        }
    }
    return options->delimiter || options->header.count ? &format_csv : NULL;
}

static bool refuse_format(const char *name, struct error *err)
{
    error_format(err, ERROR_BAD_CONFIG, "`format` is %s, but must be one of %s",
                 QUOTED(text_of(name)), formats[0]->name);
    for (size_t i = 1; i < COUNT_OF(formats); i++)
        error_format(err, ERROR_BAD_CONFIG, "%s, %s", err->message, formats[i]->name);
    return false;
}

static bool check_delimiter(const struct read_options *options, struct error *err)
{
    struct text delimiter = text_of(options->delimiter);
    if (text_is(delimiter, "\\t") || strcasecmp(delimiter.data, "tab") == 0)
        return error_set(err, ERROR_BAD_CONFIG,
                         "`delimiter` is the text %s; for a tab, write \"\\t\" with one backslash",
                         QUOTED(delimiter));
    if (!delimiter.size || utf8_valid_prefix(delimiter) < delimiter.size ||
        strpbrk(delimiter.data, options->quoting ? "\r\n\"" : "\r\n"))
        return error_set(err, ERROR_BAD_CONFIG,
                         "`delimiter` is %s, but must be text without a line break or a quote",
                         QUOTED(delimiter));
    return true;
}

bool read_options_check(const struct read_options *options, struct error *err)
{
    if (options->format && !format_named(options->format))
        return refuse_format(options->format, err);
    if ((options->delimiter && !check_delimiter(options, err)) || !text_options_check(options, err))
        return false;
    if ((options->key_position && !options->key.count) ||
        (options->value_position && !options->value))
        return error_set(err, ERROR_BAD_CONFIG,
                         "a column chosen by its position needs a name in `key` or `value`");
    struct transcoder *transcoder = NULL;
    bool known = transcoder_create(options->encoding, &transcoder, err);
    transcoder_free(transcoder);
    return known;
}
