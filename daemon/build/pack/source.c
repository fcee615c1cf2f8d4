#include "daemon/build/pack/source.h"

bool merge_source_check(const struct merge_source *source, struct error *err)
{
    if (source->request->cancelled && *source->request->cancelled)
        return error_set(err, ERROR_CANCELLED, "the merge was cancelled");
    if (source->scratch.failed)
        return error_no_memory(err);
    return image_check_intact(source->image, err);
}
