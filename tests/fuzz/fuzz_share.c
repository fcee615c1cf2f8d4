/* A message on the socket that shares tables. The first byte says whether it is given a real ticket
 * or receipt, without which it would get no further than that check. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/share/desk.h"
#include "tests/fuzz/fuzz.h"

/* There is no catalog here, so any name is a table that has only a sample of misses. */
static struct miss_sample sample;
static bool has_counted;

REPLACEMENT(struct table *, catalog_hold_table, (struct catalog * catalog, struct text name))
{
    (void)catalog;
    REQUIRE(name.size <= SHARE_NAME_SIZE);
    return (struct table *)&sample;
}

REPLACEMENT(struct miss_sample *, table_misses, (struct table * table))
{
    return (struct miss_sample *)table;
}

REPLACEMENT(void, table_add_local_traffic,
            (struct table * table, const uint64_t counts[SHARE_COUNTS]))
{
    (void)table, (void)counts;
    has_counted = true;
}

REPLACEMENT(struct versions *, table_versions, (const struct table *table))
{
    return (struct versions *)table;
}

REPLACEMENT(void, versions_note_asked, (struct versions * versions, struct text id))
{
    (void)versions;
    REQUIRE(id.size <= SHARE_VERSION_SIZE);
}

REPLACEMENT(void, table_release, (struct table * table))
{
    (void)table;
}

void fuzz(struct text input)
{
    static struct share_desk desk;
    static union share_received received;
    enum { STRANGER, HAS_TICKET, HAS_RECEIPT } role = fuzz_take_byte(&input) % 3;
    size_t size = input.size < sizeof received ? input.size : sizeof received;
    memcpy(&received, input.data, size);

    struct ticket ticket = {.offer.layer_count = 1, .layers = {open("/dev/null", O_RDONLY)}};
    desk_receipt(&desk, TEXT("not the name of any table/"), &ticket.secret);
    ticket.secret.hex[size % SHARE_SECRET_SIZE] ^= 1;
    tickets_add(&desk.book, &ticket);
    struct share_report *report = &received.report;
    if (role == HAS_TICKET)
        received.claim = (struct share_claim){SHARE_CLAIM, ticket.secret};
    if (role == HAS_RECEIPT) {
        received.message = SHARE_REPORT;
        desk_receipt(&desk, (struct text){report->table, strnlen(report->table, SHARE_NAME_SIZE)},
                     &report->receipt);
    }

    int ends[2];
    struct share_offer offer;
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    desk.page_fd = ticket.layers[0];
    has_counted = false;
    desk_serve(&desk, ends[0], &received, size);
    bool has_offer = read(ends[1], &offer, sizeof offer) > 0;
    REQUIRE(role != HAS_TICKET || has_offer == (size == sizeof received.claim));
    REQUIRE(role != HAS_RECEIPT || has_counted == (size >= offsetof(struct share_report, missed)));
    close(ends[0]);
    close(ends[1]);
    tickets_expire(&desk.book, INT64_MAX);

    size_t count;
    free(misses_list(&sample, &count, &(struct error){0}));
    misses_forget(&sample);
}
