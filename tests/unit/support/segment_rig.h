/* Builds segment tables from files in memory, in a temporary directory, as a poll would. */
#pragma once

#include "daemon/build/kind.h"
#include "proto/image/segments/segment_image.h"

struct rig_file {
    const char *name;
    struct text bytes;
};

struct rig {
    /* Defaults, for the test to change. */
    struct segment_options options;
    struct read_options read;
    struct limits limits;
    size_t cut; /* the files arrive in pieces of this size */
    bool clean;
    atomic_bool cancelled;
    char directory[256];

    /* Of the last build. */
    struct error err;
    struct built built;
    struct digest content;
    size_t files_parsed;
    struct image *table; /* NULL if it failed */

    struct buffer answer;
};

/* A test whose state is a fresh rig. */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_setup(void **state);
int rig_teardown(void **state);

bool rig_build(struct rig *rig, const struct rig_file *files, size_t count);
bool rig_build_text(struct rig *rig, struct text bytes);

/* The id's row as JSON, or "null". It lasts until the next call. */
const char *rig_lookup(struct rig *rig, const char *id);
