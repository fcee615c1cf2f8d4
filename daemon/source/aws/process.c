/* Keys from a profile's credential_process. Its output is secret, so no message quotes it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/source/aws/providers.h"
#include "daemon/source/fetch.h"
#include "proto/timestamp.h"

enum { TIMEOUT_MS = 60000, MAX_OUTPUT_SIZE = 1 << 20, READ_SIZE = 4096, EXIT_CHECK_MS = 2 };

struct key_process {
    pid_t pid; /* 0 once it is reaped */
    int output;
    int64_t deadline;
    const atomic_bool *cancelled;
};

/* In a process group of its own, with none of the daemon's descriptors or signal settings. */
static int spawn(pid_t *pid, const char *command, int output)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    int problem = ENOMEM;
    if (!posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) &&
        !posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0) &&
        !posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDERR_FILENO) &&
        !posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1))
        problem = posix_spawn(pid, "/bin/sh", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return problem;
}

static bool may_go_on(const struct key_process *child, struct error *err)
{
    if (monotonic_ms() > child->deadline)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "it did not end within %d s",
                         TIMEOUT_MS / 1000);
    return check_cancelled(child->cancelled, err);
}

static bool read_output(const struct key_process *child, struct buffer *output, struct error *err)
{
    while (may_go_on(child, err)) {
        if (poll(&(struct pollfd){.fd = child->output, .events = POLLIN}, 1, CANCEL_CHECK_MS) <= 0)
            continue;
        char *room = buffer_reserve(output, READ_SIZE);
        if (!room)
            return error_no_memory(err);
        ssize_t size = read(child->output, room, READ_SIZE);
        if (size <= 0)
            return true;
        output->size += (size_t)size;
        if (output->size > MAX_OUTPUT_SIZE)
            return error_set(err, ERROR_SOURCE_FORBIDDEN, "its output is far too long");
    }
    return false;
}

static bool await_success(struct key_process *child, struct error *err)
{
    int status = 0;
    while (waitpid(child->pid, &status, WNOHANG) == 0) {
        if (!may_go_on(child, err))
            return false;
        poll(NULL, 0, EXIT_CHECK_MS);
    }
    child->pid = 0;
    if (status == 0)
        return true;
    return error_set(err, ERROR_SOURCE_FORBIDDEN,
                     "it ended with %s %d; run it as the daemon's user to see why",
                     WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

bool process_get_keys(const struct aws_config *config, const char *command, struct aws_keys *keys,
                      struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, ERROR_SOURCE_UNAVAILABLE, "cannot start credential_process: %m");
    struct key_process child = {0, ends[0], monotonic_ms() + TIMEOUT_MS, config->cancelled};
    int problem = spawn(&child.pid, command, ends[1]);
    close(ends[1]);

    struct buffer output = {0};
    errno = problem;
    bool ok = problem ? error_set(err, ERROR_SOURCE_UNAVAILABLE, "cannot start it: %m")
                      : read_output(&child, &output, err) && await_success(&child, err) &&
                            keys_from_json(keys, buffer_text(&output), err);
    if (!problem && child.pid) {
        kill(-child.pid, SIGKILL);
        waitpid(child.pid, NULL, 0);
    }
    close(child.output);
    buffer_free(&output);
    return ok || error_wrap(err, "credential_process");
}
