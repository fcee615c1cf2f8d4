#include "daemon/reader/transcode.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <strings.h>

enum { OUTPUT_SIZE = 64 << 10, LONGEST_SEQUENCE = 16 };

struct transcoder {
    iconv_t converter;
    char cut[LONGEST_SEQUENCE]; /* the start of a character that the last bytes ended in */
    size_t cut_size;
    char output[OUTPUT_SIZE];
};

bool transcoder_create(const char *encoding, struct transcoder **transcoder, struct error *err)
{
    *transcoder = NULL;
    if (!encoding || strcasecmp(encoding, "UTF-8") == 0 || strcasecmp(encoding, "UTF8") == 0)
        return true;
    /* To iconv, an empty name means the locale's encoding. */
    iconv_t converter = iconv_open("UTF-8", *encoding ? encoding : "unnamed");
    if ((intptr_t)converter == -1) {
        if (errno == ENOMEM)
            return error_no_memory(err);
        return error_set(err, ERROR_BAD_CONFIG,
                         "`encoding` is %s, which is not among the names that `iconv -l` lists, "
                         "such as \"windows-1252\" or \"UTF-16\"",
                         QUOTED(text_of(encoding)));
    }
    *transcoder = calloc(1, sizeof **transcoder);
    if (!*transcoder) {
        iconv_close(converter);
        return error_no_memory(err);
    }
    (*transcoder)->converter = converter;
    return true;
}

/* Returns 0, or iconv's errno. */
static int convert(struct transcoder *transcoder, struct text *bytes, struct text *converted)
{
    char *in = (char *)bytes->data;
    char *out = transcoder->output;
    size_t room = OUTPUT_SIZE;
    size_t status = iconv(transcoder->converter, &in, &bytes->size, &out, &room);
    bytes->data = in;
    *converted = text_between(transcoder->output, out);
    return status == (size_t)-1 ? errno : 0;
}

bool transcoder_convert(struct transcoder *transcoder, struct text *bytes, struct text *converted)
{
    struct text joined = {transcoder->cut, transcoder->cut_size + 1};
    if (transcoder->cut_size) {
        transcoder->cut[transcoder->cut_size] = *bytes->data;
        *bytes = (struct text){bytes->data + 1, bytes->size - 1};
        bytes = &joined;
    }
    int problem = convert(transcoder, bytes, converted);
    transcoder->cut_size = 0;
    if (problem != EINVAL || bytes->size >= LONGEST_SEQUENCE)
        return problem == 0 || problem == E2BIG;
    memmove(transcoder->cut, bytes->data, bytes->size);
    transcoder->cut_size = bytes->size;
    *bytes = (struct text){bytes->data + bytes->size, 0};
    return true;
}

bool transcoder_finish(struct transcoder *transcoder, struct text *converted)
{
    /* For some encodings iconv keeps the last letter, since a combining accent may follow. */
    struct text none = {NULL, 0};
    return convert(transcoder, &none, converted) == 0 && transcoder->cut_size == 0;
}

void transcoder_free(struct transcoder *transcoder)
{
    if (transcoder)
        iconv_close(transcoder->converter);
    free(transcoder);
}
