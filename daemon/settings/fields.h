/* Reads JSON objects into structs, as a table of fields describes them. */
#pragma once

#include <jansson.h>

#include "daemon/settings/arena.h"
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
    TRAIT_KEY = 1 << 2,        /* it says what a row's key is */
    TRAIT_ALLOWANCE = 1 << 3,  /* it says which rows are bad, or how many may be */
    TRAIT_PATH = 1 << 4,       /* relative paths start at the config file */
    TRAIT_PRIVILEGED = 1 << 5, /* not for a table defined over HTTP */
    TRAIT_POSITIVE = 1 << 6,   /* not zero, or not empty */
    TRAIT_NEVER = 1 << 7,      /* a duration that may be "never" */
    TRAIT_BARE = 1 << 8,       /* text that needs no quotes if it is a whole number or a flag */
    FOR_ROWS = 1 << 9,         /* refused for a segment table */
    FOR_SEGMENTS = 1 << 10,    /* refused for a table of rows */
    TRAIT_VERBATIM = 1 << 11,  /* ${NAME} is not expanded in it */
};

/* A table of them ends with a NULL name. */
struct config_field {
    const char *name;
    size_t offset;
    enum field_type type;
    unsigned traits;
    uint64_t greatest; /* of a count or size; 0: any */
    const char *const *choices;
    const struct config_field *group;
};

struct field_context {
    struct settings_arena *arena;
    const char *base; /* the folder that relative paths start at */
    bool confined;
};

#define BAD_CONFIG(err, ...) error_set(err, ERROR_BAD_CONFIG, __VA_ARGS__)

/* Sets the fields that `object` names, and leaves the others as they are. */
bool fields_read(const struct config_field *fields, json_t *object, void *target,
                 const struct field_context *context, struct error *err);

/* The two halves of that, for one member. An unknown name's error suggests a known one. */
const struct config_field *fields_find(const struct config_field *fields, const char *name,
                                       struct error *err);
bool field_read(const struct config_field *field, json_t *value, void *member,
                const struct field_context *context, struct error *err);

/* Makes a local path absolute. A URL, or `unix:` before a path, is understood. */
const char *fields_absolute_path(const struct field_context *context, const char *path,
                                 struct error *err);

/*
 * Extends `digest` by the fields that have any `trait` (0: all) and differ from `defaults`. So a
 * default may be spelled out, and a release may add settings, without changing any version id.
 */
bool fields_digest(const struct config_field *fields, unsigned trait, const void *values,
                   const void *defaults, struct digest *digest, struct error *err);
