/*
 * Keys are cached for each profile and role. One thread at a time renews them, outside the lock;
 * the others go on with the old keys while those last. A failure is cached too, for a moment, so
 * that a thousand tables do not each ask a provider that is down.
 */
#include "daemon/source/aws/credentials.h"

#include <stdlib.h>

#include "daemon/base/log.h"
#include "daemon/runtime/lock.h"
#include "daemon/source/fetch.h"
#include "proto/timestamp.h"

enum {
    RENEW_AHEAD_MS = 15 * 60 * 1000,
    RENEW_AGAIN_MS = 5000,     /* for keys that are issued with less than that left */
    REREAD_MS = 5 * 60 * 1000, /* for keys that never expire: their file may change */
    AFTER_FAILURE_MS = 1000,
    WAIT_STEP_MS = 5,
};

struct cached_keys {
    struct cached_keys *next;
    struct digest name;
    struct aws_keys keys;
    bool rejected;
    bool renewing;
    int64_t renew_at; /* wall clock, like the keys' expiry */
    int64_t rejected_at;
    struct error failure; /* of the last renewal */
};

static struct lock lock = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static struct cached_keys *cache;

static struct cached_keys *find_cached(const struct aws_config *config,
                                       const struct s3_options *options)
{
    const char *parts[] = {options->profile, options->role_arn, options->external_id,
                           config->sts_endpoint, config->route.ca_file};
    struct digest name = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        digest_extend(&name, text_of(parts[i] ? parts[i] : ""));

    lock_take(&lock);
    struct cached_keys *cached = cache;
    while (cached && !digest_equal(cached->name, name))
        cached = cached->next;
    if (!cached && (cached = calloc(1, sizeof(*cached)))) {
        cached->name = name;
        cached->next = cache;
        cache = cached;
    }
    lock_release(&lock);
    return cached;
}

static bool has_valid_keys(const struct cached_keys *cached, int64_t now)
{
    const struct aws_keys *keys = &cached->keys;
    return keys->id && !cached->rejected && (!keys->expires_at || now < keys->expires_at);
}

static int64_t time_to_renew(const struct aws_keys *keys, int64_t now)
{
    int64_t left_ms = keys->expires_at - now;
    if (!keys->expires_at)
        return now + REREAD_MS;
    if (left_ms > RENEW_AHEAD_MS)
        return keys->expires_at - RENEW_AHEAD_MS;
    if (left_ms <= 0)
        return now + AFTER_FAILURE_MS;
    return now + (left_ms / 2 < RENEW_AGAIN_MS ? left_ms / 2 : RENEW_AGAIN_MS);
}

/* NOLINTNEXTLINE(misc-no-recursion): the caller's options name no role */
static bool obtain(const struct aws_config *config, const struct s3_options *options,
                   struct aws_keys *keys, struct error *err)
{
    if (!options->role_arn)
        return chain_find_keys(config, options->profile, keys, err);
    struct s3_options caller_options = {.profile = options->profile};
    struct aws_role role = {.arn = options->role_arn, .external_id = options->external_id};
    struct aws_keys caller = {0};
    bool ok = credentials_get(config, &caller_options, &caller, err) &&
              sts_assume_role(config, &role, &caller, NULL, keys, err);
    if (!ok && caller.id && err->code == ERROR_SOURCE_FORBIDDEN)
        credentials_reject(config, &caller_options, &caller);
    keys_free(&caller);
    return ok;
}

/* Releases the lock meanwhile. False only for a failure that concerns no other thread. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool renew(struct cached_keys *cached, const struct aws_config *config,
                  const struct s3_options *options, struct error *err)
{
    INVARIANT(lock_is_held(&lock) && !cached->renewing);
    cached->renewing = true;
    lock_release(&lock);
    struct aws_keys fresh = {0};
    bool ok = obtain(config, options, &fresh, err);
    lock_take(&lock);
    cached->renewing = false;

    int64_t now = timestamp_now();
    if (ok) {
        keys_free(&cached->keys);
        cached->keys = fresh;
        cached->rejected = false;
        cached->failure.code = ERROR_NONE;
        cached->renew_at = time_to_renew(&fresh, now);
        return true;
    }
    if (err->code == ERROR_CANCELLED || err->code == ERROR_OUT_OF_MEMORY)
        return false;
    bool keys_last = has_valid_keys(cached, now);
    if (keys_last && cached->failure.code == ERROR_NONE)
        log_event(LEVEL_WARNING, NULL, "cannot renew AWS credentials; using the old ones: %s",
                  err->message);
    cached->failure = *err;
    cached->renew_at = now + (keys_last ? RENEW_AGAIN_MS : AFTER_FAILURE_MS);
    return true;
}

static bool copy_keys(const struct cached_keys *cached, struct aws_keys *keys, struct error *err)
{
    if (cached->failure.code != ERROR_NONE && !has_valid_keys(cached, timestamp_now())) {
        *err = cached->failure;
        return false;
    }
    return keys_set(keys, cached->keys.id, cached->keys.secret, cached->keys.token, NULL, err);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
bool credentials_get(const struct aws_config *config, const struct s3_options *options,
                     struct aws_keys *keys, struct error *err)
{
    struct cached_keys *cached = find_cached(config, options);
    if (!cached)
        return error_no_memory(err);
    bool ok = true;
    lock_take(&lock);
    while (ok && cached->renewing && !has_valid_keys(cached, timestamp_now())) {
        lock_release(&lock);
        ok = fetch_sleep(config->cancelled, WAIT_STEP_MS, err);
        lock_take(&lock);
    }
    if (ok && !cached->renewing && timestamp_now() >= cached->renew_at)
        ok = renew(cached, config, options, err);
    ok = ok && copy_keys(cached, keys, err);
    lock_release(&lock);
    return ok;
}

static bool are_same(const struct aws_keys *a, const struct aws_keys *b)
{
    return a->id && strcmp(a->id, b->id) == 0 && strcmp(a->secret, b->secret) == 0 &&
           strcmp(a->token ? a->token : "", b->token ? b->token : "") == 0;
}

bool credentials_reject(const struct aws_config *config, const struct s3_options *options,
                        const struct aws_keys *keys)
{
    struct cached_keys *cached = find_cached(config, options);
    if (!cached)
        return false;
    int64_t now = timestamp_now();
    lock_take(&lock);
    bool worth_asking = cached->rejected || !are_same(&cached->keys, keys);
    if (!worth_asking && now - cached->rejected_at >= AFTER_FAILURE_MS) {
        worth_asking = cached->rejected = true;
        cached->rejected_at = now;
        cached->renew_at = 0;
    }
    lock_release(&lock);
    return worth_asking;
}

void credentials_forget_all(void)
{
    while (cache) {
        struct cached_keys *cached = cache;
        cache = cached->next;
        keys_free(&cached->keys);
        free(cached);
    }
}
