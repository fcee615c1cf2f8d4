/*
 * future_format FILE [PART]: makes an intact file of the state directory look like a later
 * release's. A snapshot needs the PART that is to be newer: image, kind or frame.
 */
#include <stdio.h>

#include "daemon/base/checksummed.h"
#include "daemon/base/files.h"

/* The image and the frame both have their format number in the same place. */
enum { FORMAT_AT = 8, DIGEST_SIZE = 16, GREATEST_FILE = 1 << 20 };
enum { TRAILER_SIZE = 88, KIND_AT = 40 };

static void replace_digest(struct buffer *contents, size_t at, struct text covered)
{
    struct digest digest = digest_of(covered);
    contents->size = at;
    pack_digest(contents, digest);
}

static void make_newer(struct buffer *contents, const char *part)
{
    size_t frame = part ? contents->size - TRAILER_SIZE : 0;
    size_t end = contents->size - DIGEST_SIZE;
    if (!part || strcmp(part, "frame") == 0) {
        contents->data[frame + FORMAT_AT]++;
    } else if (strcmp(part, "kind") == 0) {
        contents->data[frame + KIND_AT] = 'X';
    } else {
        contents->data[FORMAT_AT]++;
        replace_digest(contents, end - DIGEST_SIZE, (struct text){contents->data, frame});
    }
    replace_digest(contents, end, (struct text){contents->data + frame, end - frame});
}

int main(int argc, char **argv)
{
    struct buffer contents = {0};
    struct error err = {.message = "usage: future_format FILE [PART]"};
    bool done = argc >= 2 && file_read(argv[1], GREATEST_FILE, &contents, &err) &&
                contents.size >= (argc > 2 ? TRAILER_SIZE : CHECKSUMMED_SIZE);
    if (done) {
        make_newer(&contents, argv[2]);
        done = file_replace(argv[1], buffer_text(&contents), &err);
    }
    buffer_free(&contents);
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    return !done;
}
