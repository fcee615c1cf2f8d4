/*
 * The kernel refuses a read lease on a file that is open for writing. That is the sure answer, but
 * only the file's owner or a holder of CAP_LEASE may ask. Everyone else goes by what a watch saw.
 */
#include "daemon/source/local/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The writer may be on another machine, where neither a lease nor a watch reaches. */
static bool is_remote(const char *path)
{
    static const uint32_t types[] = {NFS_SUPER_MAGIC,  CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                     CEPH_SUPER_MAGIC, FUSE_SUPER_MAGIC, V9FS_MAGIC};
    struct statfs system;
    if (statfs(path, &system) != 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if ((uint32_t)system.f_type == types[i])
            return true;
    }
    return false;
}

/*
 * The lease is given back at once. A writer that opens the file in that instant raises a signal
 * here: SIGIO would end the process, so it is changed to one that is ignored by default.
 */
static enum writer_state ask_for_lease(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return WRITER_UNKNOWN;
    enum writer_state writer = WRITER_UNKNOWN;
    if (fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0) {
        fcntl(fd, F_SETLEASE, F_UNLCK);
        writer = WRITER_NONE;
    } else if (errno == EAGAIN) {
        writer = WRITER_OPEN;
    }
    close(fd);
    return writer;
}

/* A folder's watch sees files come and go, but misses writes through another name or mount. */
static bool watch_file(char *path, const struct statx *status, struct watches *watches,
                       struct watch_report *report)
{
    char *slash = strrchr(path, '/');
    *slash = '\0';
    bool is_watched = watches_add(watches, slash == path ? "/" : path, slash + 1, report);
    *slash = '/';
    if (!is_watched || status->stx_nlink > 1 || status->stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return watches_add(watches, path, "", report);
    return true;
}

static enum writer_state judge(const struct watch_report *report, const struct statx *status)
{
    struct statx_timestamp modified = status->stx_mtime;
    if (report->unclosed == WRITE_NONE)
        return modified.tv_sec * 1000 + modified.tv_nsec / 1000000 > report->since ? WRITER_NONE
                                                                                   : WRITER_UNKNOWN;
    /* Making a link or setting a time raises an event that no close follows. A real write is told
     * from those by leaving mtime and ctime equal. */
    bool was_written = modified.tv_sec == status->stx_ctime.tv_sec &&
                       modified.tv_nsec == status->stx_ctime.tv_nsec &&
                       (report->unclosed == WRITE_MODIFIED || status->stx_size == 0);
    return was_written ? WRITER_OPEN : WRITER_UNKNOWN;
}

enum writer_state writer_of(const char *path, bool at_rest, struct watches *watches)
{
    char real[PATH_MAX];
    struct statx status;
    /* Reading the file will report what is wrong with it. */
    if (!realpath(path, real) || statx(AT_FDCWD, real, 0, STATX_BASIC_STATS, &status) != 0 ||
        !S_ISREG(status.stx_mode))
        return WRITER_NONE;
    /* Kubernetes links to a folder such as ..2026_12_31_09_00_00.1 once all in it is written. */
    if (strstr(real, "/..2"))
        return WRITER_NONE;

    struct watch_report report;
    enum writer_state seen =
        watch_file(real, &status, watches, &report) ? judge(&report, &status) : WRITER_UNKNOWN;
    if (is_remote(real))
        return seen == WRITER_OPEN ? WRITER_OPEN : WRITER_UNKNOWN;
    enum writer_state sure = at_rest ? ask_for_lease(real) : WRITER_UNKNOWN;
    return sure == WRITER_UNKNOWN ? seen : sure;
}
