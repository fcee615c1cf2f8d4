/* The sockets on which clients claim offers and report, and the thread that serves them. While that
 * thread runs, the control page says that the daemon is alive. */
#pragma once

#include "daemon/share/desk.h"

struct share_socket;

/* Only the first address must work. The others are files, which the daemon may be unable to make.
 */
struct share_socket *share_socket_open(struct share_desk *desk, struct share_page *page,
                                       const struct share_address *addresses, size_t count,
                                       struct error *err);

void share_socket_close(struct share_socket *self);
