/*
 * questions URL TABLE FILE
 *
 * Asks liblookup, in process, the questions of a file: lines of a key, a point or nothing, and the
 * right answer, with tabs between. Prints the keys a second; a wrong answer ends it with status 1.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/lookup.h"
#include "proto/buffer.h"
#include "proto/timestamp.h"

enum { KEY, POINT, ANSWER, FIELDS };
enum { BATCH = 1000 };

/* Each field's texts lie end to end, as those of an engine's column do. */
static struct buffer bytes[FIELDS];
static struct buffer texts[FIELDS];

static size_t read_questions(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        err(1, "%s", path);
    size_t count = 0;
    for (char line[256]; fgets(line, sizeof line, file); count++) {
        struct text rest = {line, strcspn(line, "\n")};
        struct text piece;
        for (int field = 0; field < FIELDS && text_split(&rest, '\t', &piece); field++) {
            buffer_append_text(&bytes[field], piece);
            buffer_append(&texts[field], &(struct lookup_text){NULL, piece.size},
                          sizeof(struct lookup_text));
        }
    }
    (void)fclose(file);
    for (int field = 0; field < FIELDS; field++) {
        if (bytes[field].failed || texts[field].size != count * sizeof(struct lookup_text))
            errx(1, "cannot read %s", path);
        struct lookup_text *text = (struct lookup_text *)texts[field].data;
        for (const char *at = buffer_text(&bytes[field]).data;
             text < (struct lookup_text *)texts[field].data + count; at += text++->size)
            text->data = at;
    }
    return count;
}

static void ask_all(struct lookup_client *client, const char *table, size_t count)
{
    for (size_t first = 0; first + BATCH <= count; first += BATCH) {
        const struct lookup_text *answers = (struct lookup_text *)texts[ANSWER].data + first;
        struct lookup_keys keys = {
            BATCH, .texts = (struct lookup_text *)texts[KEY].data + first,
            .at = bytes[POINT].size ? (struct lookup_text *)texts[POINT].data + first : NULL};
        struct lookup_cells cells;
        if (lookup_vector(client, &(struct lookup_query){.table = table}, &keys, NULL, 0, &cells))
            errx(1, "%s", lookup_error(client));
        const struct lookup_text *last = &answers[BATCH - 1];
        if (!text_equal(
                text_between(cells.data + cells.offsets[0], cells.data + cells.offsets[BATCH]),
                text_between(answers->data, last->data + last->size)))
            errx(1, "a wrong answer after line %zu", first);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: questions URL TABLE FILE");
    size_t count = read_questions(argv[3]) / BATCH * BATCH;
    struct lookup_client *client = lookup_open(&(struct lookup_options){.url = argv[1]});
    if (!client)
        errx(1, "out of memory");
    /* The first pass maps the table's pages. */
    ask_all(client, argv[2], count);
    int64_t start = monotonic_ns();
    ask_all(client, argv[2], count);
    printf("%g\n", (double)count * 1e9 / (double)(monotonic_ns() - start));
    if (!lookup_is_local(client))
        errx(1, "the answers came over HTTP");
    lookup_close(client);
    return 0;
}
