/*
 * image_lookup SNAPSHOT KEY...
 *
 * Maps a snapshot's layers and prints each key's row, or null. It is linked with all of proto/ and
 * none of daemon/, which shows that another process can read an image.
 */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/image/segments/segment_image.h"

/* From docs/state-directory.md. */
enum { DIGEST_SIZE = 16, KIND_AT = 40, KIND_SEGMENTS = 1, LAYERS_AT = 56, LISTED_SIZE = 32 };
enum { LAYER_TRAILER_SIZE = 56, IMAGE_SIZE_AT = 24, SALT_AT = 32, EARLY_TRAILER_SIZE = 88 };

static struct text map_file(const char *path)
{
    struct text bytes = {0};
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && fstat(file, &status) == 0 && status.st_size > EARLY_TRAILER_SIZE)
        bytes = (struct text){mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0),
                              (size_t)status.st_size};
    if (!bytes.size || bytes.data == MAP_FAILED) {
        fprintf(stderr, "cannot map %s\n", path);
        exit(EXIT_FAILURE);
    }
    close(file);
    return bytes;
}

static uint64_t number_at(const char *at)
{
    uint64_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

static void map_layer(const char *folder, const char *listed, struct image_bytes *layer)
{
    char path[PATH_MAX];
    char hex[DIGEST_HEX_SIZE];
    struct digest digest = {number_at(listed), number_at(listed + sizeof digest.high)};
    snprintf(path, sizeof path, "%s/%s.layer", folder, digest_hex(hex, digest));
    struct text file = map_file(path);
    const char *trailer = file.data + file.size - LAYER_TRAILER_SIZE;
    layer->text = (struct text){file.data, number_at(trailer + IMAGE_SIZE_AT)};
    layer->salt = (uint32_t)number_at(trailer + SALT_AT);
    layer->checksums = (const uint32_t *)trailer - image_block_count(layer->text.size);
}

static struct image *open_snapshot(char *path, struct error *err)
{
    static struct image_bytes layers[MOST_LAYERS];
    struct image_bytes *stack[MOST_LAYERS] = {layers};
    size_t count = 1;
    struct text file = map_file(path);
    const char *frame = file.data;
    if (text_starts_with(file, "lookupdS")) {
        const char *folder = dirname(path);
        count = (file.size - LAYERS_AT - DIGEST_SIZE) / LISTED_SIZE;
        for (size_t i = 0; i < count && i < MOST_LAYERS; i++)
            map_layer(folder, frame + LAYERS_AT + i * LISTED_SIZE, stack[i] = &layers[i]);
    } else {
        frame += file.size - EARLY_TRAILER_SIZE;
        layers[0].text = text_between(file.data, frame);
    }
    return frame[KIND_AT] == KIND_SEGMENTS ? segment_image_open(layers, err)
                                           : row_image_open(stack, count, err);
}

int main(int argc, char **argv)
{
    struct error err = {.message = "usage: image_lookup SNAPSHOT KEY..."};
    struct image *image = argc > 2 ? open_snapshot(argv[1], &err) : NULL;
    if (!image) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    struct buffer scratch = {0};
    struct buffer out = {0};
    for (int i = 2; i < argc; i++) {
        struct text key = text_of(argv[i]);
        row_id row;
        image->ops->find(image, &key, 1, &row, &scratch);
        if (row == NO_ROW)
            buffer_append_string(&out, "null");
        else
            image->ops->write_answer(image, row, &(struct projection){.shape = PROJECT_ROW}, &out);
        buffer_append_byte(&out, '\n');
    }
    bool done = image_check_intact(image, &err) && !scratch.failed && buffer_string(&out) &&
                fputs(out.data, stdout) != EOF;
    buffer_free(&scratch);
    buffer_free(&out);
    image->ops->close(image);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
