/* Socket activation, status reports and the watchdog of systemd. Without it, these do nothing. */
#pragma once

#include <stdint.h>

#include "daemon/http/listeners.h"

/* Adds the sockets that systemd has passed. Call it before any thread starts. */
bool supervisor_take_sockets(struct listeners *listeners, struct error *err);

/* `status` is one line for `systemctl status`. */
void supervisor_ready(const char *status);
void supervisor_reloading(void);
void supervisor_stopping(void);

/* How often to feed the watchdog; 0 if there is none. */
int64_t supervisor_feeding_interval_ms(void);
void supervisor_feed_watchdog(void);
