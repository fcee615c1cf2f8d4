/* The scheduler and its thread pools. No test asserts how fast anything is. */
#include <stdlib.h>
#include <unistd.h>

#include "daemon/runtime/lane.h"
#include "daemon/runtime/scheduler.h"
#include "proto/timestamp.h"
#include "tests/unit/support/unit.h"

enum { JOBS = 300, POLL_THREADS = 64, SAVE_THREADS = 16, GIVE_UP_MS = 60000, WATCH_MS = 400 };

struct counted_job {
    struct job job;
    atomic_uint runs;
    _Atomic int64_t not_before;
};

static struct scheduler *scheduler;
static struct counted_job jobs[JOBS];
static struct counted_job quick;
static atomic_uint begun;
static atomic_uint too_early;
static atomic_bool released;

static void wait_for(const atomic_uint *count, unsigned wanted)
{
    int64_t deadline = monotonic_ms() + GIVE_UP_MS;
    while (*count < wanted && monotonic_ms() < deadline)
        usleep(1000);
    assert_int_equal(*count, wanted);
}

static int64_t count_run(struct job *job)
{
    struct counted_job *counted = CONTAINER_OF(job, struct counted_job, job);
    too_early += monotonic_ms() < counted->not_before;
    counted->runs++;
    return NEVER;
}

static int64_t block(struct job *job)
{
    begun++;
    while (!released)
        usleep(20000);
    return count_run(job);
}

static int64_t hang_in_source(struct job *job)
{
    task_begin_wait();
    block(job);
    task_end_wait();
    return NEVER;
}

static int64_t wait_for_dead_server(struct job *job)
{
    task_begin_wait();
    task_note_server_delay(GIVE_UP_MS);
    block(job);
    task_end_wait();
    return NEVER;
}

static void add_jobs(int64_t (*run)(struct job *job), bool writes_to_disk)
{
    for (size_t i = 0; i < JOBS; i++) {
        jobs[i].job = (struct job){.run = run, .writes_to_disk = writes_to_disk};
        scheduler_add(scheduler, &jobs[i].job);
    }
}

static void assert_a_quick_job_runs(void)
{
    scheduler_add(scheduler, &quick.job);
    wait_for(&quick.runs, 1);
}

static int start(void **state)
{
    (void)state;
    memset(jobs, 0, sizeof jobs);
    quick = (struct counted_job){.job.run = count_run};
    begun = too_early = 0;
    released = false;
    scheduler = scheduler_start(&(struct error){0});
    return !scheduler;
}

static int stop(void **state)
{
    (void)state;
    released = true;
    scheduler_remove(scheduler, &quick.job);
    for (size_t i = 0; i < JOBS; i++)
        scheduler_remove(scheduler, &jobs[i].job);
    scheduler_stop(scheduler);
    return 0;
}

/* A third stay asleep, a third are removed, and a third are due in a scattered order. */
TEST(only_the_jobs_that_are_due_run)
{
    add_jobs(count_run, false);
    for (size_t i = 0; i < JOBS; i++)
        wait_for(&jobs[i].runs, 1);
    int64_t now = monotonic_ms();
    for (size_t i = 0; i < JOBS; i++)
        scheduler_hasten(scheduler, &jobs[i].job, now + 10L * GIVE_UP_MS + (int64_t)(i * 53 % 97));
    for (size_t i = 0; i < JOBS; i += 3) {
        scheduler_remove(scheduler, &jobs[i + 1].job);
        scheduler_hasten(scheduler, &jobs[i + 1].job, 0);
        jobs[i].not_before = now + (int64_t)(i * 37 % 101);
        scheduler_hasten(scheduler, &jobs[i].job, jobs[i].not_before);
    }
    for (size_t i = 0; i < JOBS; i += 3)
        wait_for(&jobs[i].runs, 2);
    for (size_t i = 0; i < JOBS; i++)
        assert_int_equal(jobs[i].runs, i % 3 ? 1 : 2);
    assert_int_equal(too_early, 0);
}

TEST(a_job_that_is_hastened_while_it_runs_runs_again)
{
    quick.job.run = block;
    scheduler_add(scheduler, &quick.job);
    wait_for(&begun, 1);
    scheduler_hasten(scheduler, &quick.job, 0);
    released = true;
    wait_for(&quick.runs, 2);
}

TEST(jobs_that_wait_for_a_lock_get_no_more_threads_than_the_limit)
{
    add_jobs(block, false);
    wait_for(&begun, POLL_THREADS);
    usleep(WATCH_MS * 1000);
    assert_int_equal(begun, POLL_THREADS);
    scheduler_remove(scheduler, &jobs[JOBS - 1].job);
    released = true;
    wait_for(&begun, JOBS - 1);
    assert_int_equal(jobs[JOBS - 1].runs, 0);
}

TEST(a_slow_disk_gets_few_threads_and_delays_no_poll)
{
    add_jobs(block, true);
    wait_for(&begun, SAVE_THREADS);
    assert_a_quick_job_runs();
    usleep(WATCH_MS * 1000);
    assert_int_equal(begun, SAVE_THREADS);
}

TEST(a_hung_mount_does_not_use_up_the_pool)
{
    add_jobs(hang_in_source, false);
    assert_a_quick_job_runs();
    wait_for(&begun, JOBS);
}

TEST(dead_servers_do_not_use_up_the_pool)
{
    add_jobs(wait_for_dead_server, false);
    assert_a_quick_job_runs();
    wait_for(&begun, JOBS);
}

static struct lane lane;
static atomic_uint ended;

static void block_in_lane(struct task *task)
{
    for (; task; task = lane_leave(&lane)) {
        begun++;
        while (!released)
            usleep(1000);
        ended++;
    }
}

static void end_at_once(struct task *task)
{
    (void)task;
    ended++;
}

static void a_stuck_lane_leaves_threads_to_other_tasks(void **state)
{
    (void)state;
    static struct task tasks[JOBS];
    struct task other = {.run = end_at_once};
    struct thread_pool pool;
    struct error err;
    begun = 0;
    released = false;
    lane_init(&lane);
    thread_pool_init(&pool, (struct thread_pool_options){"test", THREAD_NORMAL, 4, 4});
    for (size_t i = 0; i < JOBS; i++) {
        tasks[i].run = block_in_lane;
        assert_true(lane_submit(&lane, &pool, &tasks[i], &err));
    }
    assert_true(thread_pool_submit(&pool, &other, &err));
    wait_for(&ended, 1);
    wait_for(&begun, 2);
    released = true;
    thread_pool_stop(&pool);
    assert_int_equal(ended, JOBS + 1);
    assert_int_equal(lane.running, 0);
}

#define WITH_SCHEDULER(test) cmocka_unit_test_setup_teardown(test, start, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SCHEDULER(only_the_jobs_that_are_due_run),
        WITH_SCHEDULER(a_job_that_is_hastened_while_it_runs_runs_again),
        WITH_SCHEDULER(jobs_that_wait_for_a_lock_get_no_more_threads_than_the_limit),
        WITH_SCHEDULER(a_slow_disk_gets_few_threads_and_delays_no_poll),
        WITH_SCHEDULER(a_hung_mount_does_not_use_up_the_pool),
        WITH_SCHEDULER(dead_servers_do_not_use_up_the_pool),
        cmocka_unit_test(a_stuck_lane_leaves_threads_to_other_tasks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
