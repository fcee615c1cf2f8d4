/* Memory with a descriptor, which other processes can map but not change. */
#pragma once

#include <stdint.h>

#include "proto/error.h"

/* It takes no memory until it is written. -1 on failure. */
int memory_file_create(const char *name, size_t size, struct error *err);

/* Writes at most HUGE_PAGE bytes at a multiple of that, into one huge page if it can. */
bool memory_file_fill(int fd, struct text bytes, uint64_t offset, struct error *err);

/* From now on only the mappings that exist can write to it, and its size is fixed. */
bool memory_file_seal(int fd, struct error *err);
