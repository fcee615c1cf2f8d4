#include "daemon/base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Not the lowest priority, because a table must still reload in good time under heavy load. */
enum { BACKGROUND_NICENESS = 10, STACK_SIZE = 1 << 20 };

struct thread_launch {
    const char *name;
    enum thread_priority priority;
    void (*run)(void *);
    void *argument;
};

static void *launch_thread(void *argument)
{
    struct thread_launch launch = *(struct thread_launch *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), launch.name);
    if (launch.priority == THREAD_BACKGROUND) {
        /* Under SCHED_BATCH a thread that wakes does not preempt a running event loop. */
        pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
        setpriority(PRIO_PROCESS, (id_t)gettid(), BACKGROUND_NICENESS);
    }
    launch.run(launch.argument);
    return NULL;
}

bool thread_start(pthread_t *thread, const char *name, enum thread_priority priority,
                  void (*run)(void *), void *argument, struct error *err)
{
    struct thread_launch *launch = malloc(sizeof *launch);
    if (!launch)
        return error_no_memory(err);
    *launch = (struct thread_launch){name, priority, run, argument};

    sigset_t signals;
    sigfillset(&signals);
    /* If it were blocked, reading a mapped file that has been cut would end the process. */
    sigdelset(&signals, SIGBUS);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int failure = pthread_attr_setsigmask_np(&attributes, &signals);
    if (!failure)
        failure = pthread_create(thread, &attributes, launch_thread, launch);
    pthread_attr_destroy(&attributes);
    if (!failure)
        return true;
    free(launch);
    return error_set(err, ERROR_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(failure));
}
