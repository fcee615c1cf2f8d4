#include "daemon/source/servers.h"

#include <ctype.h>

void servers_add(struct buffer *servers, struct text host, unsigned long port)
{
    bool is_socket = text_starts_with(host, "/") || text_starts_with(host, "@");
    for (size_t i = 0; i < host.size; i++)
        buffer_append_byte(servers,
                           (char)(is_socket ? host.data[i] : tolower((unsigned char)host.data[i])));
    buffer_printf(servers, ":%lu,", port);
}

/* Empty if none follows. */
static struct text server_after(struct text servers, struct text previous)
{
    struct text next = {0};
    for (struct text server; text_split(&servers, ',', &server);)
        if (text_compare(server, previous) > 0 && (!next.size || text_compare(server, next) < 0))
            next = server;
    return next;
}

void servers_finish(struct buffer *servers, struct buffer *identity)
{
    const char *separator = "";
    for (struct text server = TEXT(""); (server = server_after(buffer_text(servers), server)).size;
         separator = ",") {
        buffer_append_string(identity, separator);
        buffer_append_text(identity, server);
    }
    identity->failed |= servers->failed;
    buffer_free(servers);
}
