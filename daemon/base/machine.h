/* How many cores and how much memory this process may use, under cgroup v1 or v2. */
#pragma once

#include <stdint.h>

/* The cores it may run on, or its CPU quota rounded up if that is less. */
unsigned machine_usable_cores(void);

/* The default memory budget: 75% of the cgroup's limit or, without one, half of RAM. */
uint64_t machine_memory_allowance(void);

/* The tightest limits on the cgroups in `membership` (the format of /proc/self/cgroup) and their
 * ancestors, in the hierarchy mounted at `root`. 0 is no limit. */
uint64_t cgroup_memory_limit(const char *root, const char *membership);
uint64_t cgroup_core_limit(const char *root, const char *membership);
