#include "daemon/supervisor.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "proto/timestamp.h"

/* The loops are pinged at one feeding and checked at the next, so a timeout must span several. */
enum { FEEDINGS_PER_TIMEOUT = 4 };

bool supervisor_take_sockets(struct listeners *listeners, struct error *err)
{
    int count = sd_listen_fds(true);
    if (count < 0)
        return error_set(err, ERROR_INTERNAL, "cannot take the sockets in LISTEN_FDS: %s",
                         strerror(-count));
    for (int i = 0; i < count; i++)
        if (!listeners_inherit(listeners, SD_LISTEN_FDS_START + i, err))
            return false;
    return true;
}

void supervisor_ready(const char *status)
{
    sd_notifyf(false, "READY=1\nSTATUS=%.*s", (int)strcspn(status, "\n"), status);
}

void supervisor_reloading(void)
{
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, monotonic_ns() / 1000);
}

void supervisor_stopping(void)
{
    sd_notify(false, "STOPPING=1\nSTATUS=Finishing the requests in progress");
}

int64_t supervisor_feeding_interval_ms(void)
{
    uint64_t microseconds;
    if (sd_watchdog_enabled(false, &microseconds) <= 0)
        return 0;
    return (int64_t)(microseconds / 1000 / FEEDINGS_PER_TIMEOUT) + 1;
}

void supervisor_feed_watchdog(void)
{
    sd_notify(false, "WATCHDOG=1");
}
