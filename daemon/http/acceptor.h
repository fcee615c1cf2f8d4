/* Accepts connections on the first loop, and distributes them over all loops. */
#pragma once

#include "daemon/http/listeners.h"
#include "daemon/http/loop.h"

/* Call it before the loops run. The acceptor belongs to the first loop, and is freed with it. */
bool acceptor_start(struct listeners *listeners, struct event_loop **loops, unsigned count,
                    struct error *err);

/* Closes the listeners. Call it on the first loop, any number of times. */
void acceptor_stop(struct acceptor *acceptor);

/* Any thread may call it. */
bool acceptor_has_stopped(const struct acceptor *acceptor);
