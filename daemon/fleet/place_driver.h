/* What a folder and S3 each do for place.h. */
#pragma once

#include "daemon/base/memory.h"
#include "daemon/fleet/place.h"

/* A local file on its way to a place. */
struct upload {
    int fd;
    uint64_t size;
    struct digest digest;
    uint64_t offset; /* of the next part */
    struct digester *digester;
    struct region part;
};

/* Reads up to `most` further bytes. It gives the last of them only if the digest is right. */
bool upload_next(struct upload *upload, size_t most, struct text *part, struct error *err);

struct place_driver {
    size_t size; /* of its own struct, which starts with a `struct place` */
    /* These three are optional. */
    bool (*open)(struct place *place, struct error *err);
    bool (*begin)(struct place *place, const struct fetch *fetch, struct error *err);
    void (*end)(struct place *place);

    /* `tag` may be NULL. */
    bool (*get)(struct place *place, const char *name, struct place_sink *sink,
                struct place_tag *tag, struct error *err);
    bool (*write)(struct place *place, const char *name, struct text contents,
                  const struct place_tag *expected, struct error *err);
    bool (*put)(struct place *place, const char *name, struct upload *upload, struct error *err);
    bool (*list)(struct place *place, const char *folder, place_visitor *visit, void *context,
                 struct error *err);
    bool (*delete)(struct place *place, const char *name, struct error *err);
};

extern const struct place_driver folder_place_driver;
extern const struct place_driver s3_place_driver;

#define PLACE_CONFLICT(err) error_set(err, ERROR_CONFLICT, "another writer has just changed it")
#define PLACE_MISSING(err) error_set(err, ERROR_SOURCE_MISSING, "it does not exist")
