#include "daemon/base/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/files.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
enum { MAX_FILE_SIZE = 1 << 16 };

/* The `index`th number in a control file; 0 for none, "max" or -1. */
static uint64_t read_number(const char *group, const char *name, int index)
{
    struct buffer contents = {0};
    struct error ignored;
    long long number = 0;
    char *path = path_join(group, name);
    if (path && file_read(path, MAX_FILE_SIZE, &contents, &ignored) && buffer_string(&contents)) {
        char *at = contents.data;
        for (int i = 0; i <= index; i++)
            number = strtoll(at, &at, 10);
    }
    free(path);
    buffer_free(&contents);
    return number > 0 ? (uint64_t)number : 0;
}

static uint64_t memory_of(const char *group, bool unified)
{
    return read_number(group, unified ? "memory.max" : "memory.limit_in_bytes", 0);
}

static uint64_t cores_of(const char *group, bool unified)
{
    uint64_t quota = read_number(group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    uint64_t period = read_number(group, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    return period ? (quota + period - 1) / period : 0;
}

static bool has_controller(struct text controllers, const char *wanted)
{
    struct text controller;
    while (text_split(&controllers, ',', &controller))
        if (text_is(controller, wanted))
            return true;
    return false;
}

/* A line of `membership` reads "ID:CONTROLLERS:PATH", with no controllers under v2. In a container
 * PATH may be the host's, while the mount starts at the container's own group. Trying each
 * ancestor of PATH, up to the mount itself, covers that case too. */
static uint64_t tightest_limit(const char *root, const char *membership, const char *controller,
                               uint64_t (*limit_of)(const char *group, bool unified))
{
    uint64_t least = 0;
    struct text lines = text_of(membership);
    struct text path;
    while (text_split(&lines, '\n', &path)) {
        struct text id;
        struct text controllers;
        if (!text_split(&path, ':', &id) || !text_split(&path, ':', &controllers) || !path.data)
            continue;
        bool unified = controllers.size == 0;
        if (!unified && !has_controller(controllers, controller))
            continue;
        for (const char *end = path.data + path.size; end;
             end = memrchr(path.data, '/', (size_t)(end - path.data))) {
            char group[PATH_MAX];
            snprintf(group, sizeof group, "%s/%s%.*s", root, unified ? "" : controller,
                     (int)(end - path.data), path.data);
            uint64_t limit = limit_of(group, unified);
            if (limit && (!least || limit < least))
                least = limit;
        }
    }
    return least;
}

uint64_t cgroup_memory_limit(const char *root, const char *membership)
{
    return tightest_limit(root, membership, "memory", memory_of);
}

uint64_t cgroup_core_limit(const char *root, const char *membership)
{
    return tightest_limit(root, membership, "cpu", cores_of);
}

static uint64_t own_limit(uint64_t (*limit_in)(const char *root, const char *membership))
{
    struct buffer membership = {0};
    struct error ignored;
    uint64_t limit = 0;
    if (file_read("/proc/self/cgroup", MAX_FILE_SIZE, &membership, &ignored) &&
        buffer_string(&membership))
        limit = limit_in(CGROUP_ROOT, membership.data);
    buffer_free(&membership);
    return limit;
}

unsigned machine_usable_cores(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? (unsigned)CPU_COUNT(&allowed)
                         : (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t quota = own_limit(cgroup_core_limit);
    return quota && quota < cores ? (unsigned)quota : cores;
}

uint64_t machine_memory_allowance(void)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    /* v1 spells "no limit" as a huge number. */
    uint64_t limit = own_limit(cgroup_memory_limit);
    return limit && limit < ram ? limit / 4 * 3 : ram / 2;
}
