#include "daemon/build/pipe.h"

#include <stdlib.h>

#include "daemon/base/thread.h"

enum { BLOCKS = 32, BLOCK_SIZE = 256 << 10 };

/* A ring: blocks from `taken` to `sent` are the builder's, and the sender fills the next. */
struct build_pipe {
    const struct build_kind *kind;
    void *build;
    struct region ring;
    size_t sizes[BLOCKS];
    size_t filled;
    pthread_t thread;

    struct lock lock;
    pthread_cond_t changed;
    uint64_t sent;
    uint64_t taken;
    bool stopping;
    enum source_flow flow;
    struct error error;
};

static char *block_at(const struct build_pipe *pipe, uint64_t number)
{
    return pipe->ring.data + number % BLOCKS * BLOCK_SIZE;
}

static void feed_build(void *argument)
{
    struct build_pipe *pipe = argument;
    lock_take(&pipe->lock);
    while (!pipe->stopping && pipe->flow == FLOW_MORE) {
        if (pipe->taken == pipe->sent) {
            lock_wait(&pipe->lock, &pipe->changed, NEVER);
            continue;
        }
        struct text block = {block_at(pipe, pipe->taken), pipe->sizes[pipe->taken % BLOCKS]};
        lock_release(&pipe->lock);
        enum source_flow flow = pipe->kind->bytes(pipe->build, block, &pipe->error);
        lock_take(&pipe->lock);
        pipe->flow = flow;
        pipe->taken++;
        pthread_cond_signal(&pipe->changed);
    }
    lock_release(&pipe->lock);
}

struct build_pipe *pipe_start(const struct build_kind *kind, void *build, struct error *err)
{
    struct build_pipe *pipe = allocate(sizeof *pipe, err);
    if (!pipe)
        return NULL;
    *pipe = (struct build_pipe){.kind = kind, .build = build, .flow = FLOW_MORE};
    lock_init(&pipe->lock);
    pthread_cond_init(&pipe->changed, NULL);
    if (region_reserve(&pipe->ring, (size_t)BLOCKS * BLOCK_SIZE, err) &&
        thread_start(&pipe->thread, "build", THREAD_BACKGROUND, feed_build, pipe, err))
        return pipe;
    region_free(&pipe->ring);
    free(pipe);
    return NULL;
}

/* Passes the block being filled on, and waits until the builder has at most `backlog` blocks. */
static enum source_flow pass_block(struct build_pipe *pipe, uint64_t backlog, struct error *err)
{
    lock_take(&pipe->lock);
    if (pipe->filled && pipe->flow == FLOW_MORE) {
        pipe->sizes[pipe->sent++ % BLOCKS] = pipe->filled;
        pthread_cond_signal(&pipe->changed);
    }
    pipe->filled = 0;
    while (pipe->flow == FLOW_MORE && pipe->sent - pipe->taken > backlog)
        lock_wait(&pipe->lock, &pipe->changed, NEVER);
    enum source_flow flow = pipe->flow;
    lock_release(&pipe->lock);
    if (flow == FLOW_FAILED)
        *err = pipe->error;
    return flow;
}

enum source_flow pipe_send(struct build_pipe *pipe, struct text bytes, struct error *err)
{
    enum source_flow flow = FLOW_MORE;
    while (bytes.size && flow == FLOW_MORE) {
        size_t room = BLOCK_SIZE - pipe->filled;
        size_t size = bytes.size < room ? bytes.size : room;
        memcpy(block_at(pipe, pipe->sent) + pipe->filled, bytes.data, size);
        bytes = (struct text){bytes.data + size, bytes.size - size};
        pipe->filled += size;
        if (pipe->filled == BLOCK_SIZE)
            flow = pass_block(pipe, BLOCKS - 1, err);
    }
    return flow;
}

enum source_flow pipe_drain(struct build_pipe *pipe, struct error *err)
{
    return pass_block(pipe, 0, err);
}

void pipe_stop(struct build_pipe *pipe)
{
    if (!pipe)
        return;
    lock_take(&pipe->lock);
    pipe->stopping = true;
    pthread_cond_signal(&pipe->changed);
    lock_release(&pipe->lock);
    pthread_join(pipe->thread, NULL);
    region_free(&pipe->ring);
    free(pipe);
}
