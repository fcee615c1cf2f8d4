/* Any zip or tar is read or refused, and the memory that it was charged comes back. */
#include "daemon/base/memory.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct text input)
{
    static const char *const key[] = {"id"};
    struct fuzz_table loaded = {
        .options = {.key = {key, 1}, .quoting = true},
        .rules = {.key = {key, 1}, .key_separator = "-", .on_duplicate = DUPLICATE_LAST},
        .limits = DEFAULT_LIMITS,
    };
    memory_set_limit(64 << 20);
    fuzz_table_load(&loaded, input, 100);
    REQUIRE(loaded.table || fuzz_is_utf8(text_of(loaded.err.message)));
    fuzz_table_free(&loaded);
    REQUIRE(memory_used() == 0);
}
