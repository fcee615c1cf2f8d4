/* The versions on which a leader and its parallel workers have agreed, in shared memory. */
#pragma once

#include "postgres.h"

/* Keeps the pins if they were made for the leader's present statement, and else drops them. */
void shared_pins_join(void);

/* Drops them. For the leader, while no worker runs. */
void shared_pins_reset(void);

/* Fills in the table's version, if it has one. */
bool shared_pins_find(const char *table, char *version);

/* The first to offer a version wins. `version` becomes the winner's. */
void shared_pins_offer(const char *table, char *version);

/* `visit` must call none of these functions. */
void shared_pins_visit(void (*visit)(void *context, const char *table, const char *version),
                       void *context);
