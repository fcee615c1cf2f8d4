/*
 * image_lookup SNAPSHOT KEY...
 *
 * Maps a snapshot and prints each key's row, or null. It is linked with all of proto/ and none of
 * daemon/, which shows that another process can read an image.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/image/segments/segment_image.h"

/* From docs/state-directory.md. */
enum { TRAILER_SIZE = 88, KIND_AT = 40, KIND_SEGMENTS = 1 };

static struct image *open_snapshot(const char *path, struct error *err)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat status;
    const char *bytes = MAP_FAILED;
    if (fstat(file, &status) == 0 && status.st_size > TRAILER_SIZE)
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return NULL;
    const char *trailer = bytes + status.st_size - TRAILER_SIZE;
    static struct image_bytes layer;
    layer.text = text_between(bytes, trailer);
    return trailer[KIND_AT] == KIND_SEGMENTS
               ? segment_image_open(&layer, err)
               : row_image_open((struct image_bytes *[]){&layer}, 1, err);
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
    bool done = !scratch.failed && buffer_string(&out) && fputs(out.data, stdout) != EOF;
    buffer_free(&scratch);
    buffer_free(&out);
    image->ops->close(image);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
