/* The input as a file of events. Each event must be one line, and they must come in order. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/ctl/event.h"
#include "client/ctl/event_stream.h"
#include "tests/fuzz/fuzz.h"

static bool has_key(void *context, struct text object)
{
    struct event_field key = field_named(TEXT("k"));
    (void)context;
    return event_scan(object, &key, 1, NULL) && key.found;
}

static bool on_other(void *context, const struct input_line *line, bool starts, bool ends)
{
    uint64_t *last_line = context;
    (void)starts, (void)ends;
    REQUIRE(line->number >= *last_line);
    *last_line = line->number;
    return true;
}

static bool on_event(void *context, const struct input_line *line, bool *is_event)
{
    *is_event = event_scan(line->text, &(struct event_field){0}, 0, NULL);
    REQUIRE(!memchr(line->text.data, '\n', line->text.size));
    return on_other(context, line, true, true);
}

static bool on_stop(void *context, const struct input_line *line, const char *problem)
{
    (void)context, (void)line;
    REQUIRE(problem && *problem);
    return false;
}

static bool on_pause(void *context)
{
    (void)context;
    return true;
}

void fuzz(struct text input)
{
    static const char *const places[] = {NULL, NULL, "a.d", "."};
    const char *rows_at = places[fuzz_take_byte(&input) & 3];
    char path[32];
    int file = memfd_create("events", 0);
    REQUIRE(write(file, input.data, input.size) == (ssize_t)input.size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    uint64_t last_line = 1;
    events_read(
        (char *[]){path}, 1, rows_at,
        &(struct event_handler){on_event, on_other, has_key, on_stop, on_pause, &last_line});
    close(file);
}
