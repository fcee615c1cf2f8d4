/* Streams one XML file of a workbook through expat. Errors do not name the workbook. */
#pragma once

#include "daemon/reader/archive/members.h"

/* Names come without their prefix. A call that returns false ends the reading. */
struct part_handler {
    bool (*open)(struct part_handler *handler, const char *name, const char **attributes,
                 struct error *err);
    bool (*close)(struct part_handler *handler, const char *name, struct error *err); /* optional */
    const char *record_end; /* how the tag that closes each of its many elements ends, or NULL */

    /* While `collects` is set, text is added to `text`, up to `most_text` bytes from `text_start`.
     */
    bool collects;
    struct region text;
    size_t text_start;
    size_t text_size;
    uint64_t most_text;

    bool has_enough; /* set by a call, to end the reading early */
};

bool part_read(struct archive_members *members, const struct archive_member *part,
               struct part_handler *handler, struct error *err);

/* The value of an attribute, whatever its prefix, or NULL. */
const char *part_attribute(const char **attributes, const char *name);

/* A whole number of up to 15 digits; -1 for NULL or anything else. */
int64_t part_number(const char *digits);

/* Decodes the _x000D_ escapes in the text from `text_start` on, in place. */
void part_unescape(struct part_handler *handler);

#define part_damaged(err, what)                                                                    \
    error_set(err, ERROR_BAD_DATA, "the workbook is damaged (%s); save it again", what)
