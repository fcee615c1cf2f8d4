#include "daemon/fleet/manifest.h"

#include <stdio.h>

#include "daemon/base/files.h"

#define VERSION_SUFFIX ".version"
#define HEX_DIGITS "0123456789abcdef"

const struct file_type claim_file = {"LKPDCLAM", .format = 1, .oldest_format = 1};
const struct file_type manifest_file = {"LKPDMANI", .format = 1, .oldest_format = 1};
const struct file_type version_file = {"LKPDVERS", .format = 1, .oldest_format = 1};

/* No file system or store holds a larger file, and sums of such sizes cannot overflow. */
#define LARGEST_LAYER ((uint64_t)1 << 48)

struct place_name place_name_of_layer(struct digest digest)
{
    struct place_name name;
    char hex[DIGEST_HEX_SIZE];
    (void)snprintf(name.text, sizeof name.text, LAYERS_FOLDER "%s" LAYER_SUFFIX,
                   digest_hex(hex, digest));
    return name;
}

struct place_name place_name_of_version(const char *id)
{
    struct place_name name;
    (void)snprintf(name.text, sizeof name.text, VERSIONS_FOLDER "%s" VERSION_SUFFIX, id);
    return name;
}

static bool has_form(const char *name, const char *folder, size_t digits, const char *suffix)
{
    if (!text_starts_with(text_of(name), folder))
        return false;
    name += strlen(folder);
    if (strspn(name, HEX_DIGITS) != digits || !text_starts_with(text_of(name + digits), suffix))
        return false;
    name += digits + strlen(suffix);
    return !name[0] || strcmp(name, TEMPORARY_SUFFIX) == 0;
}

bool place_name_is_ours(const char *name)
{
    return has_form(name, LAYERS_FOLDER, DIGEST_HEX_SIZE - 1, LAYER_SUFFIX) ||
           has_form(name, VERSIONS_FOLDER, VERSION_ID_SIZE - 1, VERSION_SUFFIX);
}

bool version_id_is_valid(struct text id)
{
    for (size_t i = 0; i < id.size; i++)
        if (!id.data[i] || !strchr(HEX_DIGITS, id.data[i]))
            return false;
    return id.size == VERSION_ID_SIZE - 1;
}

static enum stored explain(enum stored verdict, const char *url, const char *name,
                           struct error *err)
{
    if (verdict == STORED_NEWER)
        error_format(err, ERROR_BAD_DATA,
                     "%s%s was written by a newer release of lookupd; upgrade this one", url, name);
    else if (verdict != STORED_WHOLE)
        error_format(err, ERROR_BAD_DATA, "%s%s is damaged", url, name);
    return verdict;
}

static enum stored judge_fields(const struct unpacker *fields, bool make_sense)
{
    return make_sense && !fields->overrun && !fields->rest.size ? STORED_WHOLE : STORED_DAMAGED;
}

static void pack_version(struct buffer *out, const struct kept_version *version)
{
    pack_text(out, text_of(version->id));
    pack_number(out, version->kind);
    pack_number(out, version->layer_count);
    for (size_t i = 0; i < version->layer_count; i++) {
        pack_digest(out, version->layers[i].digest);
        pack_number(out, version->layers[i].size);
    }
}

static bool unpack_version(struct unpacker *fields, struct kept_version *version)
{
    struct text id = unpack_text(fields);
    uint64_t kind = unpack_number(fields);
    uint64_t count = unpack_number(fields);
    if (!version_id_is_valid(id) || kind >= KIND_COUNT || count == 0 ||
        count > (kind == KIND_ROWS ? MOST_LAYERS : 1))
        return false;
    *version = (struct kept_version){.kind = (enum image_kind)kind, .layer_count = count};
    memcpy(version->id, id.data, id.size);
    for (struct layer_name *layer = version->layers; layer < version->layers + count; layer++) {
        layer->digest = unpack_digest(fields);
        layer->size = unpack_number(fields);
        if (digest_equal(layer->digest, (struct digest){0}) || layer->size == 0 ||
            layer->size > LARGEST_LAYER)
            return false;
    }
    return true;
}

bool manifest_encode(const struct manifest *manifest, struct buffer *out, struct error *err)
{
    checksummed_begin(out, &manifest_file);
    pack_version(out, &manifest->version);
    pack_number(out, manifest->sequence);
    pack_number(out, manifest->writer);
    pack_number(out, (uint64_t)manifest->erased_at);
    pack_number(out, (uint64_t)manifest->version.source_modified_at);
    pack_number(out, manifest->is_pinned);
    return checksummed_end(out, err);
}

static bool is_moment(int64_t moment)
{
    return moment >= 0 && moment < INT64_MAX / 2;
}

static bool unpack_manifest(struct unpacker *fields, struct manifest *manifest)
{
    if (!unpack_version(fields, &manifest->version))
        return false;
    manifest->sequence = unpack_number(fields);
    manifest->writer = unpack_number(fields);
    manifest->erased_at = (int64_t)unpack_number(fields);
    int64_t modified_at = (int64_t)unpack_number(fields);
    manifest->version.source_modified_at = is_moment(modified_at) ? modified_at : 0;
    manifest->is_pinned = unpack_number(fields);
    return is_moment((int64_t)manifest->sequence) && is_moment(manifest->erased_at);
}

enum stored manifest_decode(struct text bytes, const char *url, struct manifest *manifest,
                            struct error *err)
{
    struct unpacker fields;
    enum stored verdict = checksummed_open(bytes, &manifest_file, url, &fields, err);
    if (verdict == STORED_WHOLE)
        verdict = judge_fields(&fields, unpack_manifest(&fields, manifest));
    return explain(verdict, url, MANIFEST_NAME, err);
}

bool manifest_equal(const struct manifest *a, const struct manifest *b)
{
    const struct kept_version *version = &a->version;
    return a->erased_at == b->erased_at && a->is_pinned == b->is_pinned &&
           strcmp(version->id, b->version.id) == 0 &&
           version->source_modified_at == b->version.source_modified_at &&
           version->layer_count == b->version.layer_count &&
           memcmp(version->layers, b->version.layers,
                  version->layer_count * sizeof *version->layers) == 0;
}

bool version_encode(const struct kept_version *version, struct buffer *out, struct error *err)
{
    checksummed_begin(out, &version_file);
    pack_version(out, version);
    return checksummed_end(out, err);
}

enum stored version_decode(struct text bytes, const char *url, const char *id,
                           struct kept_version *version, struct error *err)
{
    struct unpacker fields;
    enum stored verdict = checksummed_open(bytes, &version_file, url, &fields, err);
    if (verdict == STORED_WHOLE)
        verdict =
            judge_fields(&fields, unpack_version(&fields, version) && strcmp(version->id, id) == 0);
    return explain(verdict, url, place_name_of_version(id).text, err);
}

bool claim_encode(const struct claim *claim, struct buffer *out, struct error *err)
{
    checksummed_begin(out, &claim_file);
    pack_digest(out, claim->publisher);
    pack_text(out, claim->description);
    return checksummed_end(out, err);
}

enum stored claim_decode(struct text bytes, const char *url, struct claim *claim, struct error *err)
{
    struct unpacker fields;
    enum stored verdict = checksummed_open(bytes, &claim_file, url, &fields, err);
    if (verdict == STORED_WHOLE) {
        claim->publisher = unpack_digest(&fields);
        claim->description = unpack_text(&fields);
        verdict = judge_fields(&fields, true);
    }
    return explain(verdict, url, CLAIM_NAME, err);
}
