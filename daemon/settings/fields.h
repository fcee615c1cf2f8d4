/* Reads JSON objects into structs, as a table of fields describes them. */
#pragma once

#include <jansson.h>

#include "daemon/settings/pool.h"
#include "proto/digest.h"

enum field_type {
    FIELD_FLAG,     /* bool */
    FIELD_COUNT,    /* uint64_t */
    FIELD_SIZE,     /* uint64_t */
    FIELD_DURATION, /* int64_t */
    FIELD_FRACTION, /* double */
    FIELD_TEXT,     /* const char * */
    FIELD_CHOICE,   /* an enum, in the order of `choices` */
    FIELD_NAMES,    /* struct name_list, from one text or a list */
    FIELD_PAIRS,    /* struct pair_list, from an object */
    FIELD_GROUP,    /* a struct, described by `group` */
    FIELD_OTHER,    /* known, but left to the caller */
};

enum field_trait {
    TRAIT_SHAPE = 1 << 0,      /* it says how bytes become a table */
    TRAIT_ORIGIN = 1 << 1,     /* it says which of the source's bytes are read */
    TRAIT_KEY = 1 << 12,       /* it says what a row's key is */
    TRAIT_ALLOWANCE = 1 << 13, /* it says which rows are bad, or how many may be */
    TRAIT_PATH = 1 << 2,       /* relative paths start at the config file */
    TRAIT_PRIVILEGED = 1 << 3, /* not for a table defined over HTTP */
    TRAIT_POSITIVE = 1 << 4,   /* not zero, or not empty */
    TRAIT_NEVER = 1 << 5,      /* a duration that may be "never" */
    TRAIT_BARE = 1 << 6,       /* text that needs no quotes if it is a whole number or a flag */
    /* The only tables that the field is for. */
    FOR_ROWS = 1 << 7,
    FOR_SEGMENTS = 1 << 8,
    FOR_HTTP = 1 << 9,
    FOR_POSTGRESQL = 1 << 10,
    FOR_KAFKA = 1 << 11,
};

/* A table of them ends with a NULL name. */
struct field {
    const char *name;
    size_t offset;
    enum field_type type;
    unsigned traits;
    uint64_t greatest; /* of a count or size; 0: any */
    const char *const *choices;
    const struct field *group;
};

struct field_context {
    struct pool *pool;
    const char *base; /* the folder that relative paths start at */
    bool confined;
};

#define BAD_CONFIG(err, ...) error_set(err, ERROR_BAD_CONFIG, __VA_ARGS__)

/* Sets the fields that `object` names, and leaves the others as they are. */
bool fields_read(const struct field *fields, json_t *object, void *target,
                 const struct field_context *context, struct error *err);

/* Makes a local path absolute. A URL, or `unix:` before a path, is understood. */
const char *fields_locate(const struct field_context *context, const char *path, struct error *err);

/*
 * Extends `digest` by the fields that have any `trait` (0: all) and differ from `defaults`. So a
 * default may be spelled out, and a release may add settings, without changing any version id.
 */
bool fields_digest(const struct field *fields, unsigned trait, const void *values,
                   const void *defaults, struct digest *digest, struct error *err);
