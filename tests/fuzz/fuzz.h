/* What the fuzz targets share. Each defines `fuzz`. */
#pragma once

#include "daemon/build/rows/builder.h"
#include "daemon/reader/reader.h"

void fuzz(struct text input);

/* Ends the run as a finding unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* Takes the first byte off the input, for a target to choose by; 0 if there is none. */
unsigned fuzz_take_byte(struct text *input);

/* A copy that ends in NUL, to be freed. */
char *fuzz_string(struct text text);

bool fuzz_is_utf8(struct text text);

/* By jansson's judgement, which excuses only numbers that are too large for it. */
bool fuzz_is_json(struct text text);

/* The linker sends the calls of `name` to the function that this starts; see rules.mk. */
#define REPLACEMENT(type, name, parameters)                                                        \
    type replace_##name parameters __asm__("__wrap_" #name);                                       \
    type replace_##name parameters

struct fuzz_table {
    struct read_options options;
    struct row_rules rules;
    struct limits limits;

    struct image *table; /* NULL if the file was refused */
    struct layer_stack stack;
    uint64_t bad_rows;
    struct error err;
};

/* Loads a file that arrives in pieces of this size. */
void fuzz_table_load(struct fuzz_table *loaded, struct text file, size_t piece);
void fuzz_table_free(struct fuzz_table *loaded);
