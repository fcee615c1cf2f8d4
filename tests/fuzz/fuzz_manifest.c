/* The input as each small file of a place, and as the fields of one whose checksum is right. */
#include <stdlib.h>

#include "daemon/fleet/manifest.h"
#include "tests/fuzz/fuzz.h"

#define ID "0123456789abcdef"

static void require_usable(const struct kept_version *version)
{
    REQUIRE(place_name_is_ours(place_name_of_version(version->id).text));
    REQUIRE(version->kind < KIND_COUNT && version->layer_count - 1 < MOST_LAYERS);
    for (size_t i = 0; i < version->layer_count; i++)
        REQUIRE(place_name_is_ours(place_name_of_layer(version->layers[i].digest).text));
}

static void decode(struct text bytes)
{
    struct error err;
    struct manifest manifest;
    if (manifest_decode(bytes, "/", &manifest, &err) == STORED_WHOLE) {
        struct buffer encoded = {0};
        struct manifest again;
        require_usable(&manifest.version);
        REQUIRE(manifest_encode(&manifest, &encoded, &err));
        REQUIRE(manifest_decode(buffer_text(&encoded), "/", &again, &err) == STORED_WHOLE);
        REQUIRE(manifest_equal(&manifest, &again) && manifest.sequence == again.sequence);
        buffer_free(&encoded);
    }
    if (version_decode(bytes, "/", ID, &manifest.version, &err) == STORED_WHOLE)
        require_usable(&manifest.version);
    struct claim claim;
    if (claim_decode(bytes, "/", &claim, &err) == STORED_WHOLE)
        REQUIRE(claim.description.size < bytes.size);
}

void fuzz(struct text input)
{
    const struct file_type *types[] = {&manifest_file, &version_file, &claim_file};
    decode(input);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct buffer intact = {0};
        checksummed_begin(&intact, types[i]);
        buffer_append_text(&intact, input);
        REQUIRE(checksummed_end(&intact, &(struct error){0}));
        decode(buffer_text(&intact));
        buffer_free(&intact);
    }
    char *name = fuzz_string(input);
    REQUIRE(!place_name_is_ours(name) || strlen(name) < sizeof(struct place_name));
    free(name);
}
