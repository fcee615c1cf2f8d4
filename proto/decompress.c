/*
 * A stream is either plain or a series of frames: gzip members, zstd frames and zstd's skippable
 * frames, in any mix, as `cat` and pzstd make them. Each frame is known by its own magic bytes.
 * Zeros may pad the end; any other bytes after a frame are refused, since they could be rows.
 */
#include "proto/decompress.h"

#include <stdint.h>
#include <stdlib.h>

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Small enough that the consumer finds the output still in the cache. */
enum { OUTPUT_SIZE = 128 << 10, MAGIC_SIZE = 4 };

enum decompress_stage {
    AT_MAGIC,
    AT_DEFLATE,
    AT_ZLIB_FLAGS,
    IN_PLAIN,
    IN_GZIP,
    IN_ZSTD,
    IN_PADDING
};

/* ISA-L and not zlib, with which inflating a file takes twice as long as the rest of its load. */
struct gzip {
    struct inflate_state state;
    struct isal_gzip_header header;
    bool past_header;
};

struct decompressor {
    decompressor_output *output;
    void *context;
    enum decompress_stage stage;
    bool compressed;
    bool is_deflate; /* it then passes through IN_GZIP as a member without a header */
    unsigned char magic[MAGIC_SIZE];
    size_t magic_size;

    char *inflated;
    struct gzip *gzip;
    ZSTD_DCtx *zstd;
};

struct decompressor *decompressor_create(decompressor_output *output, void *context)
{
    struct decompressor *decompressor = calloc(1, sizeof *decompressor);
    if (decompressor) {
        decompressor->output = output;
        decompressor->context = context;
    }
    return decompressor;
}

struct decompressor *decompressor_create_for_deflate(decompressor_output *output, void *context)
{
    struct decompressor *decompressor = decompressor_create(output, context);
    if (decompressor) {
        decompressor->stage = AT_DEFLATE;
        decompressor->is_deflate = true;
    }
    return decompressor;
}

static void advance(struct text *bytes, size_t size)
{
    *bytes = (struct text){bytes->data + size, bytes->size - size};
}

static bool emit(struct decompressor *self, const void *data, size_t size, struct error *err)
{
    return size == 0 || self->output(self->context, (struct text){data, size}, err);
}

static bool refuse_gzip(const struct decompressor *self, int status, struct error *err)
{
    return error_set(err, ERROR_BAD_DATA, "the %s data is damaged (%s); write it again",
                     self->is_deflate ? "deflate" : "gzip",
                     status == ISAL_INCORRECT_CHECKSUM ? "wrong checksum" : "invalid data");
}

static bool inflate_member(struct decompressor *self, struct error *err)
{
    struct inflate_state *state = &self->gzip->state;
    do {
        state->next_out = (uint8_t *)self->inflated;
        state->avail_out = OUTPUT_SIZE;
        int status = isal_inflate(state);
        if (status != ISAL_DECOMP_OK)
            return refuse_gzip(self, status, err);
        if (!emit(self, self->inflated, OUTPUT_SIZE - state->avail_out, err))
            return false;
        if (state->block_state == ISAL_BLOCK_FINISH)
            self->stage = AT_MAGIC;
    } while (self->stage == IN_GZIP && state->avail_out == 0);
    return true;
}

static bool inflate_gzip(struct decompressor *self, struct text *bytes, struct error *err)
{
    struct gzip *gzip = self->gzip;
    uint32_t offered = bytes->size < INT32_MAX ? (uint32_t)bytes->size : INT32_MAX;
    gzip->state.next_in = (uint8_t *)bytes->data;
    gzip->state.avail_in = offered;
    /* isal_inflate would read the header too, but forgets its place if the input ends inside. */
    if (!gzip->past_header) {
        int status = isal_read_gzip_header(&gzip->state, &gzip->header);
        if (status < 0)
            return refuse_gzip(self, status, err);
        gzip->past_header = status == ISAL_DECOMP_OK;
    }
    if (gzip->past_header && !inflate_member(self, err))
        return false;
    advance(bytes, offered - gzip->state.avail_in);
    return true;
}

static bool refuse_zstd(size_t status, struct error *err)
{
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return error_no_memory(err);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return error_set(err, ERROR_BAD_DATA,
                         "the zstd data needs a window above 128 MiB; compress it with --long=27 "
                         "or less");
    return error_set(err, ERROR_BAD_DATA, "the zstd data is damaged (%s); write it again",
                     ZSTD_getErrorName(status));
}

static bool inflate_zstd(struct decompressor *self, struct text *bytes, struct error *err)
{
    ZSTD_inBuffer in = {bytes->data, bytes->size, 0};
    ZSTD_outBuffer out = {self->inflated, OUTPUT_SIZE, 0};
    do {
        out.pos = 0;
        size_t status = ZSTD_decompressStream(self->zstd, &out, &in);
        if (ZSTD_isError(status))
            return refuse_zstd(status, err);
        if (!emit(self, self->inflated, out.pos, err))
            return false;
        if (status == 0)
            self->stage = AT_MAGIC;
    } while (self->stage == IN_ZSTD && out.pos == out.size);
    advance(bytes, in.pos);
    return true;
}

/* AT_MAGIC while the bytes so far could still start a frame. */
static enum decompress_stage stage_of(const unsigned char *magic, size_t size)
{
    if (memcmp(magic, "\x1F\x8B", size < 2 ? size : 2) == 0)
        return size < 2 ? AT_MAGIC : IN_GZIP;
    bool skippable = (magic[0] & 0xF0) == 0x50 && memcmp(magic + 1, "\x2A\x4D\x18", size - 1) == 0;
    if (skippable || memcmp(magic, "\x28\xB5\x2F\xFD", size) == 0)
        return size < MAGIC_SIZE ? AT_MAGIC : IN_ZSTD;
    return IN_PLAIN;
}

static bool start_frame(struct decompressor *self)
{
    self->compressed = true;
    if (!self->inflated)
        self->inflated = malloc(OUTPUT_SIZE);
    if (!self->inflated)
        return false;
    if (self->stage == IN_ZSTD) {
        if (!self->zstd)
            self->zstd = ZSTD_createDCtx();
        return self->zstd && !ZSTD_isError(ZSTD_DCtx_reset(self->zstd, ZSTD_reset_session_only));
    }
    if (!self->gzip && !(self->gzip = calloc(1, sizeof *self->gzip)))
        return false;
    isal_inflate_init(&self->gzip->state);
    self->gzip->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    self->gzip->header = (struct isal_gzip_header){0};
    self->gzip->past_header = false;
    return true;
}

/* The first of zlib's two header bytes is one that bare deflate data does not start with. */
static bool start_deflate(struct decompressor *self, struct text *bytes, struct error *err)
{
    if (!start_frame(self))
        return error_no_memory(err);
    bool is_zlib = (*bytes->data & 0x8F) == 0x08;
    self->gzip->state.crc_flag = is_zlib ? ISAL_ZLIB_NO_HDR_VER : ISAL_DEFLATE;
    self->gzip->past_header = true;
    self->stage = is_zlib ? AT_ZLIB_FLAGS : IN_GZIP;
    advance(bytes, is_zlib);
    return true;
}

/* Takes some of `bytes`, at a stage other than AT_MAGIC. */
static bool decode(struct decompressor *self, struct text *bytes, struct error *err)
{
    if (self->stage == AT_DEFLATE)
        return start_deflate(self, bytes, err);
    if (self->stage == AT_ZLIB_FLAGS) {
        advance(bytes, 1);
        self->stage = IN_GZIP;
    }
    if (self->stage == IN_GZIP)
        return inflate_gzip(self, bytes, err);
    if (self->stage == IN_ZSTD)
        return inflate_zstd(self, bytes, err);
    struct text all = *bytes;
    advance(bytes, all.size);
    if (self->stage == IN_PLAIN)
        return emit(self, all.data, all.size, err);
    for (size_t i = 0; i < all.size; i++) {
        if (all.data[i])
            return error_set(err, ERROR_BAD_DATA,
                             "other bytes follow the compressed data; compress the whole file");
    }
    return true;
}

static bool take_magic_byte(struct decompressor *self, struct text *bytes, struct error *err)
{
    self->magic[self->magic_size++] = (unsigned char)*bytes->data;
    self->stage = stage_of(self->magic, self->magic_size);
    if (self->stage == IN_PLAIN)
        self->magic_size--; /* this byte goes on with the rest, in one piece */
    else
        advance(bytes, 1);
    if (self->stage == AT_MAGIC)
        return true;

    if (self->stage != IN_PLAIN && !start_frame(self))
        return error_no_memory(err);
    if (self->stage == IN_PLAIN && self->compressed)
        self->stage = IN_PADDING;
    struct text held = {(const char *)self->magic, self->magic_size};
    self->magic_size = 0;
    return decode(self, &held, err);
}

bool decompressor_feed(struct decompressor *decompressor, struct text bytes, struct error *err)
{
    while (bytes.size) {
        bool going = decompressor->stage == AT_MAGIC ? take_magic_byte(decompressor, &bytes, err)
                                                     : decode(decompressor, &bytes, err);
        if (!going)
            return false;
    }
    return true;
}

bool decompressor_finish(struct decompressor *decompressor, struct error *err)
{
    size_t held = decompressor->magic_size;
    bool cut = decompressor->stage == IN_GZIP || decompressor->stage == IN_ZSTD ||
               decompressor->stage == AT_ZLIB_FLAGS || (decompressor->compressed && held);
    decompressor->stage = AT_MAGIC;
    decompressor->compressed = false;
    decompressor->magic_size = 0;
    if (cut)
        return error_set(err, ERROR_BAD_DATA,
                         "the compressed data is cut short; write the whole file again");
    return emit(decompressor, decompressor->magic, held, err);
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    free(decompressor->gzip);
    ZSTD_freeDCtx(decompressor->zstd);
    free(decompressor->inflated);
    free(decompressor);
}
