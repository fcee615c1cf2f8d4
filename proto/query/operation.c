#include "proto/query/operation.h"

#include "proto/query/projection.h"
#include "proto/timestamp.h"

/* A finished query keeps no buffer larger than this. */
enum { KEPT_CAPACITY = 256 << 10 };

static bool choose_point(struct query *query)
{
    const struct image *image = query->image;
    bool given = option_given(&query->options, OPTION_AT);
    if (!image_takes_points(image))
        return !given || error_set(query->err, ERROR_BAD_REQUEST,
                                   "`at` is for a table with both `key` and `range`; %s",
                                   image->matching.range_parts
                                       ? "in this one, ask for the point as the key"
                                       : "for what a table served at a time, use `as_of`");
    enum point_type type = image->matching.type;
    query->has_at = given || type == POINT_TIME;
    query->at =
        given ? point_read(type, query->options.values[OPTION_AT]) : point_of_time(timestamp_now());
    return true;
}

bool query_start(struct query *query)
{
    const struct query_operation *operation = query->operation;
    query->media_type = JSON_TYPE;
    query->streams = false;
    query->picker = (struct miss_picker){.next = query_is_counted(query) ? 0 : UINT64_MAX,
                                         .random = query->picker.random};
    if (!operation->own_projection &&
        !projection_choose(query->image, &query->options, &query->projection_storage,
                           &query->projection, query->err))
        return false;
    if (!choose_point(query))
        return false;
    if (operation->state_size) {
        query->state = buffer_reserve(&query->state_storage, operation->state_size);
        if (!query->state)
            return error_no_memory(query->err);
        memset(query->state, 0, operation->state_size);
    }
    return !operation->begin || operation->begin(query);
}

enum query_step query_step(struct query *query, struct step_budget budget)
{
    enum query_step step = query->operation->step(query, budget);
    /* Also after a failure, since a row in a damaged block reads as missing. */
    if (!image_check_intact(query->image, query->err))
        return QUERY_FAILED;
    return step != QUERY_FAILED && query_lacks_memory(query) ? query_no_memory(query) : step;
}

static void recycle(struct buffer *buffer)
{
    if (buffer->capacity > KEPT_CAPACITY)
        buffer_free(buffer);
    buffer_clear(buffer);
}

void query_finish(struct query *query)
{
    if (query->state && query->operation->release)
        query->operation->release(query);
    query->state = NULL;
    query->keys = query->misses = query->unreadable_keys = 0;
    recycle(&query->scratch);
    recycle(&query->text);
    buffer_clear(&query->state_storage);
}

void query_free(struct query *query)
{
    buffer_free(&query->scratch);
    buffer_free(&query->text);
    buffer_free(&query->state_storage);
    buffer_free(&query->projection_storage);
}
