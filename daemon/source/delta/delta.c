/*
 * A cursor reads "delta VERSION DIGEST", where the digest is that of the newest commit's stamp. A
 * poll lists the log from that version on. Only if that shows a change does it list the whole log
 * and then the whole folder, in this order because a writer commits last. A commit is atomic and
 * its files never change, so there is nothing to wait for and no second look.
 */
#include "daemon/source/delta/delta.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/source/delta/live_files.h"
#include "daemon/source/delta/log_files.h"
#include "daemon/source/delta/replay.h"
#include "daemon/source/files/match.h"
#include "proto/timestamp.h"

#define CURSOR_START "delta "

enum { CURSOR_SIZE = 128 };

struct delta_poll {
    struct file_source *files;
    struct fetch *fetch;
    struct listing log;
    struct listing all;
    char cursor[CURSOR_SIZE];
    /* A data file that was refused may be mended without a commit, so this one covers them too. */
    char refused_cursor[2 * CURSOR_SIZE];
};

bool delta_is_cursor(const char *cursor)
{
    return cursor && text_starts_with(text_of(cursor), CURSOR_START);
}

bool delta_is_table(const struct listing *listing)
{
    for (size_t i = 0; !listing->is_single && i < listing->count; i++)
        if (text_starts_with(text_of(listing->entries[i].file.name), DELTA_LOG))
            return true;
    return false;
}

/* Sets the cursor, which stays empty if no version is listed. */
static bool list_log(struct delta_poll *poll, const char *after, struct error *err)
{
    listing_free(&poll->log);
    poll->log = (struct listing){.within = DELTA_LOG, .after = after};
    poll->cursor[0] = '\0';
    if (!file_source_list(poll->files, poll->fetch, &poll->log, err))
        return false;
    const struct source_file *newest = poll->log.is_single ? NULL : log_files_newest(&poll->log);
    if (!newest)
        return true;
    char hex[DIGEST_HEX_SIZE];
    uint64_t version = log_file_version(newest->name);
    (void)snprintf(poll->cursor, sizeof poll->cursor, CURSOR_START "%" PRIu64 " %s", version,
                   digest_hex(hex, digest_of(text_of(newest->stamp))));
    (void)snprintf(poll->fetch->selected, sizeof poll->fetch->selected, "Delta version %" PRIu64,
                   version);
    poll->fetch->modified_at = newest->modified_at;
    return true;
}

static bool list_log_from_cursor(struct delta_poll *poll, struct error *err)
{
    const char *known = poll->fetch->known_cursor;
    char after[CURSOR_SIZE];
    if (!delta_is_cursor(known))
        return true;
    (void)snprintf(after, sizeof after, DELTA_LOG "%020llu",
                   strtoull(known + strlen(CURSOR_START), NULL, 10));
    return list_log(poll, after, err);
}

static bool list_all(struct delta_poll *poll, struct error *err)
{
    poll->all.within = "";
    if (!file_source_list(poll->files, poll->fetch, &poll->all, err))
        return false;
    struct digest digest = {0};
    for (size_t i = 0; i < poll->all.count; i++)
        digest_extend(&digest, text_of(poll->all.entries[i].file.stamp));
    char hex[DIGEST_HEX_SIZE];
    (void)snprintf(poll->refused_cursor, sizeof poll->refused_cursor, "%s %s", poll->cursor,
                   digest_hex(hex, digest));
    return true;
}

static bool check_readable(const struct delta_poll *poll, struct error *err)
{
    enum select_mode select = poll->files->source.options->select;
    if (select == SELECT_NEWEST_FILE || select == SELECT_NEWEST_FOLDER)
        return error_set(err, ERROR_BAD_CONFIG,
                         "it is a Delta table, whose log says which files count; leave `select` "
                         "out");
    return poll->cursor[0] ||
           error_set(err, ERROR_SOURCE_MISSING,
                     "it is a Delta table, but " DELTA_LOG " holds no commit, and the files alone "
                     "may hold deleted rows; restore the log or, if the folder now holds plain "
                     "files, remove " DELTA_LOG " and reload with `clean`");
}

static bool has_settled(const struct delta_poll *poll)
{
    struct source *source = &poll->files->source;
    return source_has_settled(source, digest_of(text_of(poll->cursor)), source->options->settle_ms,
                              timestamp_now() - poll->fetch->modified_at, poll->fetch);
}

static bool find_live_files(struct delta_poll *poll, struct live_files *live, struct error *err)
{
    const struct source_options *options = poll->files->source.options;
    if (!replay_log(poll->files, poll->fetch, &poll->log, &live->state, err) ||
        !match_filter(options->match, &poll->all, err) ||
        !live_files_plan(live, options->url, &poll->all, err))
        return false;
    return live->plan.count || !live->state.file_count ||
           error_set(err, ERROR_SOURCE_MISSING,
                     "no file fits `match` %s, which must cover a whole name such as %s",
                     QUOTED(text_of(options->match)), QUOTED(text_of(live->state.files->path)));
}

static enum fetch_result deliver(struct delta_poll *poll, struct error *err)
{
    struct live_files live = {0};
    struct delivery delivery = {.fetch = poll->fetch, .listed = &live.listed, .told = &live.plan};
    bool delivered = (find_live_files(poll, &live, err) ||
                      error_wrap(err, "%s", poll->files->source.options->url)) &&
                     delivery_begin(&delivery, &live.plan, err) &&
                     live_files_read_deletions(&live, poll->files, &delivery, err) &&
                     poll->files->ops->read(poll->files, &live.listed, &delivery, err);
    enum fetch_result result = delivery_conclude(
        &delivery, delivered, delivery.refused ? poll->refused_cursor : poll->cursor, err);
    live_files_free(&live);
    return result;
}

static enum fetch_result poll_table(struct delta_poll *poll, struct error *err)
{
    if (!list_log_from_cursor(poll, err))
        return FETCH_FAILED;
    if (poll->cursor[0] && fetch_knows_cursor(poll->fetch, poll->cursor))
        return FETCH_UNCHANGED;
    if (!list_log(poll, NULL, err) ||
        !(check_readable(poll, err) || error_wrap(err, "%s", poll->files->source.options->url)))
        return FETCH_FAILED;
    if (!has_settled(poll))
        return FETCH_WAITING;
    if (!list_all(poll, err))
        return FETCH_FAILED;
    return fetch_knows_cursor(poll->fetch, poll->refused_cursor) ? FETCH_UNCHANGED
                                                                 : deliver(poll, err);
}

enum fetch_result delta_fetch(struct file_source *files, struct fetch *fetch, struct error *err)
{
    struct delta_poll poll = {.files = files, .fetch = fetch};
    enum fetch_result result = poll_table(&poll, err);
    listing_free(&poll.log);
    listing_free(&poll.all);
    return result;
}
