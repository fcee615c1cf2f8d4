#include "daemon/fleet/publisher_record.h"

#include "daemon/state/state_dir.h"

#define RECORD_NAME "publisher"

static const struct file_type record_file = {"LKPDPUBL", .format = 1, .oldest_format = 1};

/* A damaged record counts as none. The place then refuses the new id, and says how to go on. */
bool publisher_record_read(const char *folder, struct publisher_record *record, struct error *err)
{
    *record = (struct publisher_record){0};
    struct buffer bytes = {0};
    struct unpacker fields;
    enum stored verdict =
        checksummed_read(IN_FOLDER(folder, RECORD_NAME), &record_file, &bytes, &fields, err);
    if (verdict == STORED_WHOLE) {
        record->id = unpack_digest(&fields);
        record->erased_at = (int64_t)unpack_number(&fields);
        record->swept_at = (int64_t)unpack_number(&fields);
    }
    buffer_free(&bytes);
    return verdict != STORED_NEWER && verdict != STORED_UNREADABLE;
}

bool publisher_record_write(const char *folder, const struct publisher_record *record,
                            struct error *err)
{
    struct buffer bytes = {0};
    checksummed_begin(&bytes, &record_file);
    pack_digest(&bytes, record->id);
    pack_number(&bytes, (uint64_t)record->erased_at);
    pack_number(&bytes, (uint64_t)record->swept_at);
    return checksummed_write(&bytes, IN_FOLDER(folder, RECORD_NAME), err);
}
