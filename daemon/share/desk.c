#include "daemon/share/desk.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

_Static_assert((int)MAX_TABLE_NAME < SHARE_NAME_SIZE, "a report has room for any table's name");

bool desk_receipt(const struct share_desk *desk, struct text table, struct share_secret *receipt)
{
    unsigned char code[EVP_MAX_MD_SIZE];
    if (!HMAC(EVP_sha256(), &desk->key, sizeof desk->key, (const unsigned char *)table.data,
              table.size, code, NULL))
        return false;
    memcpy(receipt, code, sizeof *receipt);
    return true;
}

static void send_offer(const struct share_desk *desk, int client, struct ticket *ticket)
{
    size_t layers_size = ticket->offer.layer_count * sizeof(int);
    alignas(struct cmsghdr) char control[CMSG_SPACE(SHARE_DESCRIPTORS * sizeof(int))] = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&ticket->offer, sizeof ticket->offer},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = CMSG_SPACE(sizeof(int) + layers_size),
    };
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int) + layers_size),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &desk->page_fd, sizeof(int));
    memcpy(CMSG_DATA(rights) + sizeof(int), ticket->layers, layers_size);
    sendmsg(client, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void take_report(const struct share_desk *desk, const struct share_report *report,
                        size_t missed_count)
{
    struct text name = {report->table, strnlen(report->table, sizeof report->table)};
    struct text pinned = {report->pinned, strnlen(report->pinned, sizeof report->pinned)};
    struct share_secret receipt;
    if (!desk_receipt(desk, name, &receipt) ||
        CRYPTO_memcmp(&receipt, &report->receipt, sizeof receipt) != 0)
        return;
    struct table *table = catalog_hold_table(desk->catalog, name);
    if (!table)
        return;
    misses_merge(table_misses(table), report->missed, missed_count);
    table_add_local_traffic(table, report->counts);
    if (pinned.size)
        versions_note_asked(table_versions(table), pinned);
    table_release(table);
}

void desk_serve(struct share_desk *desk, int client, const union share_received *received,
                size_t size)
{
    const size_t head = offsetof(struct share_report, missed);
    struct ticket ticket;
    if (size == sizeof received->claim && received->message == SHARE_CLAIM &&
        tickets_take(&desk->book, &received->claim.ticket, &ticket)) {
        send_offer(desk, client, &ticket);
        ticket_close(&ticket);
    } else if (size >= head && size <= sizeof received->report &&
               received->message == SHARE_REPORT) {
        take_report(desk, &received->report, (size - head) / sizeof(struct missed_key));
    }
}
