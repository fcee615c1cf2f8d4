/* Both codings run at their fast levels, so that they keep up with a network. */
#include "daemon/http/coding.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <zstd.h>

const char *const coding_names[CODING_COUNT] = {"identity", "zstd", "gzip"};

enum {
    FULL_WEIGHT = 1000,
    UNLISTED = -1,
    ZSTD_WINDOW_LOG = 17,
    SLICE_BYTES = 1 << 20, /* ISA-L counts in 32 bits */
    ROOM_BYTES = 32 << 10,
};

/* In thousandths, from what follows a coding's name. What cannot be read refuses the coding. */
static int read_weight(struct text parameters)
{
    struct text rest = text_trim(parameters);
    if (!rest.size)
        return FULL_WEIGHT;
    if (!text_take_any(&rest, "qQ") || !text_take_any(&rest, "="))
        return 0;
    if (text_take_any(&rest, "1"))
        return FULL_WEIGHT;
    text_take_any(&rest, "0");
    if (!text_take_any(&rest, "."))
        return 0;
    int weight = 0;
    for (int unit = FULL_WEIGHT / 10; unit && rest.size; unit /= 10) {
        int digit = rest.data[0] - '0';
        if (!text_take_any(&rest, "0123456789"))
            return 0;
        weight += unit * digit;
    }
    return weight;
}

enum content_coding coding_choose(struct text accepted)
{
    int weights[CODING_COUNT] = {UNLISTED, UNLISTED, UNLISTED};
    int others = 0;
    for (struct text element, name; text_split(&accepted, ',', &element);) {
        text_split(&element, ';', &name);
        name = text_trim(name);
        if (text_is(name, "*"))
            others = read_weight(element);
        for (int coding = 0; coding < CODING_COUNT; coding++)
            if (text_equal_ignoring_case(name, text_of(coding_names[coding])))
                weights[coding] = read_weight(element);
    }
    /* Clients that say `*` often cannot read zstd, so it has to be named. */
    int zstd = weights[CODING_ZSTD];
    int gzip = weights[CODING_GZIP] == UNLISTED ? others : weights[CODING_GZIP];
    int identity = weights[CODING_IDENTITY] == UNLISTED ? others : weights[CODING_IDENTITY];
    int best = zstd > gzip ? zstd : gzip;
    if (best == 0 || best < identity)
        return CODING_IDENTITY;
    return zstd == best ? CODING_ZSTD : CODING_GZIP;
}

struct deflater {
    struct isal_zstream stream;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

struct body_encoder {
    ZSTD_CCtx *zstd; /* one of these two */
    struct deflater *gzip;
    struct buffer packed; /* takes turns with the caller's buffer */
};

static bool start_zstd(struct body_encoder *encoder)
{
    ZSTD_CCtx *zstd = encoder->zstd = ZSTD_createCCtx();
    return zstd && !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1)) &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, ZSTD_WINDOW_LOG));
}

static bool start_gzip(struct body_encoder *encoder)
{
    struct deflater *gzip = encoder->gzip = calloc(1, sizeof *gzip);
    if (!gzip)
        return false;
    isal_deflate_init(&gzip->stream);
    gzip->stream.gzip_flag = IGZIP_GZIP;
    gzip->stream.level = 1;
    gzip->stream.level_buf = gzip->tables;
    gzip->stream.level_buf_size = sizeof gzip->tables;
    gzip->stream.flush = SYNC_FLUSH;
    return true;
}

struct body_encoder *encoder_create(enum content_coding coding)
{
    struct body_encoder *encoder = calloc(1, sizeof *encoder);
    if (encoder && (coding == CODING_ZSTD ? start_zstd(encoder) : start_gzip(encoder)))
        return encoder;
    encoder_free(encoder);
    return NULL;
}

static bool run_zstd(ZSTD_CCtx *zstd, struct text slice, bool last, struct buffer *out)
{
    ZSTD_inBuffer input = {slice.data, slice.size, 0};
    for (size_t left = 1; left;) {
        if (!buffer_reserve(out, ROOM_BYTES))
            return false;
        ZSTD_outBuffer output = {out->data, out->capacity - 1, out->size};
        left = ZSTD_compressStream2(zstd, &output, &input, last ? ZSTD_e_end : ZSTD_e_flush);
        if (ZSTD_isError(left))
            return false;
        out->size = output.pos;
    }
    return true;
}

static bool run_gzip(struct isal_zstream *stream, struct text slice, bool last, struct buffer *out)
{
    stream->next_in = (uint8_t *)slice.data;
    stream->avail_in = (uint32_t)slice.size;
    stream->end_of_stream = last;
    do {
        stream->next_out = (uint8_t *)buffer_reserve(out, ROOM_BYTES);
        stream->avail_out = ROOM_BYTES;
        if (!stream->next_out || isal_deflate(stream) != COMP_OK)
            return false;
        out->size += ROOM_BYTES - stream->avail_out;
    } while (last ? stream->internal_state.state != ZSTATE_END
                  : stream->avail_in || !stream->avail_out);
    return true;
}

void encoder_run(struct body_encoder *encoder, struct buffer *piece, bool last)
{
    if (piece->failed || (!piece->size && !last))
        return;
    struct buffer packed = encoder->packed;
    struct text rest = buffer_text(piece);
    buffer_clear(&packed);
    do {
        struct text slice = {rest.data, rest.size < SLICE_BYTES ? rest.size : SLICE_BYTES};
        rest = (struct text){rest.data + slice.size, rest.size - slice.size};
        bool ends = last && !rest.size;
        if (!(encoder->zstd ? run_zstd(encoder->zstd, slice, ends, &packed)
                            : run_gzip(&encoder->gzip->stream, slice, ends, &packed)))
            packed.failed = true;
    } while (rest.size && !packed.failed);
    encoder->packed = *piece;
    *piece = packed;
    /* Freeing a large buffer would stall the event loop, where encoder_free runs. */
    if (encoder->packed.capacity > SLICE_BYTES)
        buffer_free(&encoder->packed);
}

size_t encoder_size(const struct body_encoder *encoder)
{
    if (!encoder)
        return 0;
    return encoder->packed.capacity +
           (encoder->zstd ? ZSTD_sizeof_CCtx(encoder->zstd) : sizeof *encoder->gzip);
}

void encoder_free(struct body_encoder *encoder)
{
    if (!encoder)
        return;
    ZSTD_freeCCtx(encoder->zstd);
    free(encoder->gzip);
    buffer_free(&encoder->packed);
    free(encoder);
}
