#include <stdlib.h>

#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "proto/buffer.h"
#include "proto/decompress.h"
#include "tests/unit/support/fault.h"
#include "tests/unit/support/unit.h"

static struct buffer packed;
static struct buffer unpacked;
static size_t largest_piece;
static struct error error;

static void add_gzip_with(gz_header *header, struct text text)
{
    z_stream stream = {.next_in = (const Bytef *)text.data, .avail_in = (uInt)text.size};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
    if (header)
        assert_int_equal(deflateSetHeader(&stream, header), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, text.size);
    stream.next_out = (Bytef *)buffer_reserve(&packed, stream.avail_out);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    packed.size += stream.total_out;
    deflateEnd(&stream);
}

static void add_gzip(struct text text)
{
    add_gzip_with(NULL, text);
}

static void add_zstd(struct text text)
{
    size_t bound = ZSTD_compressBound(text.size);
    char *room = buffer_reserve(&packed, bound);
    packed.size += ZSTD_compress(room, bound, text.data, text.size, 1);
}

static void add_bzip2(struct text text)
{
    unsigned size = (unsigned)text.size + 1024;
    assert_int_equal(BZ2_bzBuffToBuffCompress(buffer_reserve(&packed, size), &size,
                                              (char *)text.data, (unsigned)text.size, 1, 0, 0),
                     BZ_OK);
    packed.size += size;
}

static void add_xz(struct text text)
{
    size_t bound = lzma_stream_buffer_bound(text.size);
    buffer_reserve(&packed, bound);
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, (const uint8_t *)text.data,
                                             text.size, (uint8_t *)packed.data, &packed.size,
                                             packed.size + bound),
                     LZMA_OK);
}

static void (*const packers[])(struct text) = {add_gzip, add_zstd, add_bzip2, add_xz};

static bool collect(void *context, struct text bytes, struct error *err)
{
    buffer_append_text(context, bytes);
    largest_piece = bytes.size > largest_piece ? bytes.size : largest_piece;
    return !unpacked.failed || error_no_memory(err);
}

static bool unpack_with(struct decompressor *decompressor, struct text bytes, size_t piece)
{
    bool going = decompressor || error_no_memory(&error);
    buffer_clear(&unpacked);
    for (size_t at = 0; going && at < bytes.size; at += piece) {
        size_t size = piece < bytes.size - at ? piece : bytes.size - at;
        going = decompressor_feed(decompressor, (struct text){bytes.data + at, size}, &error);
    }
    going = going && decompressor_finish(decompressor, &error);
    decompressor_free(decompressor);
    return going;
}

static bool unpack(struct text bytes, size_t piece)
{
    return unpack_with(decompressor_create(collect, &unpacked), bytes, piece);
}

static bool unpack_deflate(struct text bytes, size_t piece)
{
    return unpack_with(decompressor_create_for_deflate(collect, &unpacked), bytes, piece);
}

static void assert_unpacks(struct text bytes, const char *expected)
{
    for (size_t piece = 1; piece <= bytes.size; piece++) {
        assert_true(unpack(bytes, piece));
        assert_string_equal(buffer_string(&unpacked), expected);
    }
}

TEST(other_bytes_pass_through)
{
    static const char *const texts[] = {"id,v\n",  "P",        "P*M",         "P*Mx",   "(",
                                        "(\xb5/x", "\x1f\x1f", "BZh9,1AY&SY", "BZh91AY"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_unpacks(text_of(texts[i]), texts[i]);
}

TEST(deflate_comes_with_or_without_zlibs_frame_and_must_be_whole)
{
    static const char text[] = "id,v\n1,one\n2,one\n3,one\n";
    char stream[128];
    uLongf size = sizeof stream;
    assert_int_equal(compress((Bytef *)stream, &size, (const Bytef *)text, strlen(text)), Z_OK);
    const struct text forms[] = {{stream, size}, {stream + 2, size - 6}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        for (size_t n = 1; n <= forms[i].size; n++) {
            assert_true(unpack_deflate(forms[i], n));
            assert_string_equal(buffer_string(&unpacked), text);
            assert_int_equal(unpack_deflate((struct text){forms[i].data, n}, n),
                             n == forms[i].size);
        }
    }
    stream[size - 1] ^= 1;
    assert_false(unpack_deflate(forms[0], size));
    assert_non_null(strstr(error.message, "deflate data is damaged"));
}

TEST(frames_of_any_kind_follow_each_other)
{
    buffer_clear(&packed);
    buffer_append_text(&packed, TEXT("\x50\x2a\x4d\x18\4\0\0\0size"));
    add_zstd(TEXT("one "));
    buffer_append_text(&packed, TEXT("\x5f\x2a\x4d\x18\0\0\0\0"));
    add_zstd(TEXT("two "));
    add_gzip(TEXT("three "));
    add_gzip(TEXT(""));
    add_bzip2(TEXT(""));
    add_bzip2(TEXT("fo"));
    add_xz(TEXT("u"));
    buffer_append_text(&packed, TEXT("\0\0\0\0"));
    add_xz(TEXT("r"));
    buffer_append_text(&packed, TEXT("\0\0\0\0\0"));
    assert_unpacks(buffer_text(&packed), "one two three four");
}

TEST(a_gzip_header_may_have_any_of_its_optional_parts)
{
    Bytef part[] = "name.csv";
    for (unsigned parts = 0; parts < 16; parts++) {
        gz_header header = {.name = parts & 1 ? part : NULL,
                            .comment = parts & 2 ? part : NULL,
                            .extra = parts & 4 ? part : NULL,
                            .extra_len = sizeof part,
                            .hcrc = (parts & 8) != 0};
        buffer_clear(&packed);
        add_gzip_with(&header, TEXT("one "));
        add_gzip_with(&header, TEXT("two"));
        assert_unpacks(buffer_text(&packed), "one two");
    }
}

TEST(a_stream_cut_anywhere_but_between_frames_is_refused)
{
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        buffer_clear(&packed);
        packers[i](TEXT("id,v\n1,a\n"));
        size_t first = packed.size;
        packers[i](TEXT("2,b\n"));
        for (size_t size = 10; size < packed.size; size++) {
            assert_int_equal(unpack((struct text){packed.data, size}, 3), size == first);
            assert_non_null(strstr(error.message, "cut short"));
        }
    }
}

TEST(damage_and_trailing_text_are_refused)
{
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        buffer_clear(&packed);
        packers[i](TEXT("id,v\n1,a\n"));
        buffer_append_text(&packed, i ? TEXT("2,b\n") : TEXT("\0\0x"));
        assert_false(unpack(buffer_text(&packed), 100));
        assert_non_null(strstr(error.message, "follow"));
        packed.data[i == 1 ? 4 : 12] ^= 0x08;
        assert_false(unpack(buffer_text(&packed), 100));
        assert_non_null(strstr(error.message, "damaged"));
    }
}

TEST(output_comes_in_bounded_pieces)
{
    enum { SIZE = 4 << 20 };
    char *zeros = test_calloc(1, SIZE);
    for (size_t i = 0; i < COUNT_OF(packers); i++) {
        buffer_clear(&packed);
        packers[i]((struct text){zeros, SIZE});
        assert_true(unpack(buffer_text(&packed), packed.size));
        assert_int_equal(unpacked.size, SIZE);
        assert_in_range(largest_piece, 1, 256 << 10);
    }
    test_free(zeros);
}

TEST(each_allocation_may_fail)
{
    buffer_clear(&packed);
    add_gzip(TEXT("a"));
    add_zstd(TEXT("b"));
    for (unsigned n = 1;; n++) {
        fault_fail_allocation(n);
        bool done = unpack(buffer_text(&packed), 5);
        assert_int_equal(done, !fault_stop());
        if (done)
            break;
        assert_int_equal(error.code, ERROR_OUT_OF_MEMORY);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_bytes_pass_through),
        cmocka_unit_test(deflate_comes_with_or_without_zlibs_frame_and_must_be_whole),
        cmocka_unit_test(frames_of_any_kind_follow_each_other),
        cmocka_unit_test(a_gzip_header_may_have_any_of_its_optional_parts),
        cmocka_unit_test(a_stream_cut_anywhere_but_between_frames_is_refused),
        cmocka_unit_test(damage_and_trailing_text_are_refused),
        cmocka_unit_test(output_comes_in_bounded_pieces),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
