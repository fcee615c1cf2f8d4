/*
 * The files at a place, which docs/fleets.md describes:
 *
 *     lookupd.publisher       who publishes here
 *     lookupd.manifest        the version to serve, with its layers
 *     versions/ID.version     the layers of each version that is kept
 *     layers/DIGEST.layer     as in the state directory
 *
 * The first three are checksummed files. None of them grows with the history.
 */
#pragma once

#include "daemon/base/checksummed.h"
#include "daemon/versions/exchange.h"

#define CLAIM_NAME "lookupd.publisher"
#define MANIFEST_NAME "lookupd.manifest"
#define VERSIONS_FOLDER "versions/"
#define LAYERS_FOLDER "layers/"

extern const struct file_type claim_file;
extern const struct file_type manifest_file;
extern const struct file_type version_file;

struct place_name {
    char text[64];
};

struct place_name place_name_of_layer(struct digest digest);
struct place_name place_name_of_version(const char *id);

/* Whether a publisher would give a version or a layer this name, also while it writes it. */
bool place_name_is_ours(const char *name);

bool version_id_is_valid(struct text id);

struct manifest {
    uint64_t sequence; /* rises with each manifest, also from one publisher to the next */
    uint64_t writer;   /* different whenever a publisher starts */
    int64_t erased_at; /* when the history was last erased, or 0 */
    bool is_pinned;
    struct kept_version version; /* its id, kind, layers and source_modified_at */
};

/* `out` starts empty. `url` is the place's, for messages. A verdict's error is ERROR_BAD_DATA. */
bool manifest_encode(const struct manifest *manifest, struct buffer *out, struct error *err);
enum stored manifest_decode(struct text bytes, const char *url, struct manifest *manifest,
                            struct error *err);

/* Whether they tell followers the same. */
bool manifest_equal(const struct manifest *a, const struct manifest *b);

/* Only the id, the kind and the layers. */
bool version_encode(const struct kept_version *version, struct buffer *out, struct error *err);
enum stored version_decode(struct text bytes, const char *url, const char *id,
                           struct kept_version *version, struct error *err);

struct claim {
    struct digest publisher;
    struct text description; /* for people */
};

bool claim_encode(const struct claim *claim, struct buffer *out, struct error *err);
/* The description points into `bytes`. */
enum stored claim_decode(struct text bytes, const char *url, struct claim *claim,
                         struct error *err);
