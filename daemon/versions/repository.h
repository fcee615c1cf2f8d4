/*
 * What the versions of all tables share: the state directory and the budget for old versions. A job
 * of its own applies the retention rules each second, and writes the heartbeat each minute.
 * The catalog owns it, and calls it from one thread at a time, never an event loop.
 */
#pragma once

#include "daemon/runtime/epochs.h"
#include "daemon/runtime/scheduler.h"
#include "daemon/state/state_dir.h"

struct repository;

/* The arguments outlive it. */
struct repository *repository_create(struct state_dir *state, struct epochs *epochs,
                                     struct scheduler *scheduler, struct error *err);

/* Once the configured tables have started: closes the folders of all others, and starts the job. */
bool repository_start(struct repository *repository, struct error *err);

void repository_set_budget(struct repository *repository, uint64_t history_bytes);

/* Once every table's versions are closed. It takes NULL. */
void repository_free(struct repository *repository);
