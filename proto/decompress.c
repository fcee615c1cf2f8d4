/*
 * A stream is either plain or a series of frames: gzip members, bzip2 and xz streams, zstd frames
 * and zstd's skippable frames, in any mix, as `cat`, pbzip2 and pzstd make them. Each frame is
 * known by its own magic bytes. Zeros may pad them; any other bytes after a frame are refused,
 * since they could be rows. libarchive is not used here, since it takes no pushed input and bounds
 * no window.
 */
#include "proto/decompress.h"

#include <stdint.h>
#include <stdlib.h>

#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

/* Small enough that the consumer finds the output still in the cache. */
enum { OUTPUT_SIZE = 128 << 10, MAGIC_SIZE = 10 };

/* The most that libbz2 needs, by its manual. */
enum { BZIP2_MEMORY = 3700 << 10 };

enum decompress_stage {
    AT_MAGIC,
    AT_DEFLATE,
    AT_ZLIB_FLAGS,
    IN_PLAIN,
    IN_GZIP,
    IN_ZSTD,
    IN_BZIP2,
    IN_XZ,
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
    bz_stream bzip2;
    lzma_stream xz;

    bool (*charge)(uint64_t bytes, struct error *err);
    void (*refund)(uint64_t bytes);
    uint64_t charged;
    uint64_t frame_output;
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

void decompressor_set_budget(struct decompressor *decompressor,
                             bool (*charge)(uint64_t bytes, struct error *err),
                             void (*refund)(uint64_t bytes))
{
    decompressor->charge = charge;
    decompressor->refund = refund;
}

static void advance(struct text *bytes, size_t size)
{
    *bytes = (struct text){bytes->data + size, bytes->size - size};
}

static bool emit(struct decompressor *self, const void *data, size_t size, struct error *err)
{
    return size == 0 || self->output(self->context, (struct text){data, size}, err);
}

static bool pay_for(struct decompressor *self, const char *codec, uint64_t memory,
                    struct error *err)
{
    if (!self->charge || memory <= self->charged)
        return true;
    if (!self->charge(memory - self->charged, err))
        return error_wrap(err, "the %s window is too large; compress at a lower level", codec);
    self->charged = memory;
    return true;
}

/* A codec allocates its whole window at once, but touches only as much of it as it has put out. */
static bool emit_from_window(struct decompressor *self, const char *codec, uint64_t allocated,
                             size_t size, struct error *err)
{
    self->frame_output += size;
    return pay_for(self, codec, self->frame_output < allocated ? self->frame_output : allocated,
                   err) &&
           emit(self, self->inflated, size, err);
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
        if (!emit_from_window(self, "zstd", ZSTD_sizeof_DCtx(self->zstd), out.pos, err))
            return false;
        if (status == 0)
            self->stage = AT_MAGIC;
    } while (self->stage == IN_ZSTD && out.pos == out.size);
    advance(bytes, in.pos);
    return true;
}

static bool inflate_bzip2(struct decompressor *self, struct text *bytes, struct error *err)
{
    bz_stream *stream = &self->bzip2;
    unsigned offered = bytes->size < INT32_MAX ? (unsigned)bytes->size : INT32_MAX;
    stream->next_in = (char *)bytes->data;
    stream->avail_in = offered;
    if (!pay_for(self, "bzip2", BZIP2_MEMORY, err))
        return false;
    do {
        stream->next_out = self->inflated;
        stream->avail_out = OUTPUT_SIZE;
        int status = BZ2_bzDecompress(stream);
        if (status == BZ_MEM_ERROR)
            return error_no_memory(err);
        if (status < 0)
            return error_set(err, ERROR_BAD_DATA, "the bzip2 data is damaged; write it again");
        if (!emit(self, self->inflated, OUTPUT_SIZE - stream->avail_out, err))
            return false;
        if (status == BZ_STREAM_END)
            self->stage = AT_MAGIC;
    } while (self->stage == IN_BZIP2 && stream->avail_out == 0);
    advance(bytes, offered - stream->avail_in);
    return true;
}

static bool inflate_xz(struct decompressor *self, struct text *bytes, struct error *err)
{
    lzma_stream *stream = &self->xz;
    stream->next_in = (const uint8_t *)bytes->data;
    stream->avail_in = bytes->size;
    do {
        stream->next_out = (uint8_t *)self->inflated;
        stream->avail_out = OUTPUT_SIZE;
        lzma_ret status = lzma_code(stream, LZMA_RUN);
        if (status == LZMA_MEM_ERROR)
            return error_no_memory(err);
        if (status != LZMA_OK && status != LZMA_STREAM_END)
            return error_set(err, ERROR_BAD_DATA, "the xz data is damaged; write it again");
        if (!emit_from_window(self, "xz", lzma_memusage(stream), OUTPUT_SIZE - stream->avail_out,
                              err))
            return false;
        if (status == LZMA_STREAM_END)
            self->stage = AT_MAGIC;
    } while (self->stage == IN_XZ && stream->avail_out == 0);
    advance(bytes, bytes->size - stream->avail_in);
    return true;
}

/* Text may start with BZh, so bzip2's magic includes that of its first block, or of its end. */
static const struct frame_magic {
    const char *least; /* each byte lies between these two */
    const char *most;
    size_t size;
    enum decompress_stage stage;
} magics[] = {
    {"\x1F\x8B", "\x1F\x8B", 2, IN_GZIP},
    {"\x28\xB5\x2F\xFD", "\x28\xB5\x2F\xFD", 4, IN_ZSTD},
    {"\x50\x2A\x4D\x18", "\x5F\x2A\x4D\x18", 4, IN_ZSTD},
    {"BZh11AY&SY", "BZh91AY&SY", 10, IN_BZIP2},
    {"BZh1\x17rE8P\x90", "BZh9\x17rE8P\x90", 10, IN_BZIP2},
    {"\3757zXZ\0", "\3757zXZ\0", 6, IN_XZ},
};

/* AT_MAGIC while the bytes so far could still start a frame. */
static enum decompress_stage stage_of(const unsigned char *bytes, size_t size)
{
    for (const struct frame_magic *magic = magics; magic < magics + COUNT_OF(magics); magic++) {
        size_t same = 0;
        while (same < size && same < magic->size &&
               bytes[same] >= (unsigned char)magic->least[same] &&
               bytes[same] <= (unsigned char)magic->most[same])
            same++;
        if (same == size)
            return size < magic->size ? AT_MAGIC : magic->stage;
    }
    return IN_PLAIN;
}

/* Frees the codecs that have a large window, but for the one of this stage. */
static void end_codecs(struct decompressor *self, enum decompress_stage kept)
{
    if (kept != IN_ZSTD) {
        ZSTD_freeDCtx(self->zstd);
        self->zstd = NULL;
    }
    if (kept != IN_XZ)
        lzma_end(&self->xz);
    BZ2_bzDecompressEnd(&self->bzip2);
}

static void end_stream(struct decompressor *self)
{
    end_codecs(self, AT_MAGIC);
    if (self->charged)
        self->refund(self->charged);
    self->charged = self->frame_output = 0;
}

static bool start_frame(struct decompressor *self)
{
    self->compressed = true;
    if (!self->inflated)
        self->inflated = malloc(OUTPUT_SIZE);
    if (!self->inflated)
        return false;
    end_codecs(self, self->stage);
    self->frame_output = 0;
    if (self->stage == IN_BZIP2)
        return BZ2_bzDecompressInit(&self->bzip2, 0, 0) == BZ_OK;
    if (self->stage == IN_XZ)
        return lzma_stream_decoder(&self->xz, UINT64_MAX, 0) == LZMA_OK;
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
    if (self->stage == IN_BZIP2)
        return inflate_bzip2(self, bytes, err);
    if (self->stage == IN_XZ)
        return inflate_xz(self, bytes, err);
    struct text all = *bytes;
    advance(bytes, all.size);
    return emit(self, all.data, all.size, err);
}

static bool take_magic_byte(struct decompressor *self, struct text *bytes, struct error *err)
{
    if (self->compressed && !self->magic_size && !*bytes->data) {
        advance(bytes, 1);
        return true;
    }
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
        return error_set(err, ERROR_BAD_DATA,
                         "other bytes follow the compressed data; compress the whole file");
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
    bool cut = decompressor->compressed && (decompressor->stage != AT_MAGIC || held);
    end_stream(decompressor);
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
    end_stream(decompressor);
    free(decompressor->inflated);
    free(decompressor);
}
