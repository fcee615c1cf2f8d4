/*
 * Hands bytes to a second thread, which feeds them to the build, so that downloading and inflating
 * overlap it. All calls come from the fetching thread.
 */
#pragma once

#include "daemon/build/kind.h"

struct build_pipe;

struct build_pipe *pipe_start(const struct build_kind *kind, void *build, struct error *err);

/* Copies the bytes. The result is the build's answer to earlier ones. */
enum source_flow pipe_send(struct build_pipe *pipe, struct text bytes, struct error *err);

/* Returns once the build has had all that was sent. The caller may then call the build itself. */
enum source_flow pipe_drain(struct build_pipe *pipe, struct error *err);

/* Drops what the build has not had yet. Takes NULL. */
void pipe_stop(struct build_pipe *pipe);
