#include "client/ctl/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "proto/decompress.h"

enum { READ_SIZE = 256 << 10 };

struct line_input {
    const struct line_handler *handler;
    struct input_line line;
    struct buffer partial; /* the start of a line whose end has not come */
    bool overlong;
    uint64_t total;
};

static bool deliver(struct line_input *reading, struct text text)
{
    if (++reading->line.number == 1)
        text = text_without_bom(text);
    reading->line.text = text;
    reading->total++;
    return reading->handler->line(reading->handler->context, &reading->line);
}

static bool deliver_overlong(struct line_input *reading, struct text piece)
{
    bool first = !reading->overlong;
    reading->line.number += first;
    reading->line.text = piece;
    reading->overlong = !text_ends_with(piece, "\n");
    return reading->handler->overlong(reading->handler->context, &reading->line, first);
}

static bool hold(struct line_input *reading, struct text bytes)
{
    buffer_append_text(&reading->partial, bytes);
    if (reading->partial.failed)
        complain("out of memory");
    return !reading->partial.failed;
}

static bool split(struct line_input *reading, struct text bytes)
{
    const char *at = bytes.data, *end = at + bytes.size;
    const char *newline = memchr(at, '\n', bytes.size);
    if (reading->overlong) {
        at = newline ? newline + 1 : end;
        if (!deliver_overlong(reading, text_between(bytes.data, at)))
            return false;
    } else if (newline && reading->partial.size) {
        if (!hold(reading, text_between(at, newline)) ||
            !deliver(reading, buffer_text(&reading->partial)))
            return false;
        at = newline + 1;
    }
    for (; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1)
        if (!deliver(reading, text_between(at, newline)))
            return false;
    if (!output_flush())
        return false;
    progress_show(reading->total);

    if (at > bytes.data)
        buffer_clear(&reading->partial);
    if (!hold(reading, text_between(at, end)))
        return false;
    if (reading->partial.size <= LONGEST_LINE)
        return true;
    bool going = deliver_overlong(reading, buffer_text(&reading->partial));
    buffer_free(&reading->partial);
    return going;
}

static void start_lines(void *context, const char *file)
{
    struct line_input *reading = context;
    reading->line = (struct input_line){.file = file};
}

static bool take_lines(void *context, struct text bytes)
{
    struct line_input *reading = context;
    if (bytes.size)
        return split(reading, bytes);
    return !(reading->partial.size || reading->overlong) || split(reading, TEXT("\n"));
}

struct file_input {
    const struct byte_handler *handler;
    bool stopped; /* by the handler */
};

static bool on_bytes(void *context, struct text bytes, struct error *err)
{
    struct file_input *reading = context;
    reading->stopped = bytes.size && !reading->handler->bytes(reading->handler->context, bytes);
    return !reading->stopped || error_set(err, ERROR_CANCELLED, "stopped");
}

static bool pump(int descriptor, struct decompressor *decompressor, struct error *err)
{
    static char bytes[READ_SIZE];
    for (ssize_t size; (size = read(descriptor, bytes, sizeof bytes));) {
        if (size > 0 && !decompressor_feed(decompressor, (struct text){bytes, (size_t)size}, err))
            return false;
        if (size < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, -1);
        else if (size < 0 && errno != EINTR)
            return error_set(err, ERROR_DISK, "%s", strerror(errno));
    }
    return decompressor_finish(decompressor, err);
}

static bool read_file(struct file_input *reading, struct decompressor *decompressor,
                      const char *path)
{
    bool standard = !strcmp(path, "-");
    const char *name = standard ? "standard input" : path;
    reading->handler->open(reading->handler->context, name);
    struct error err;
    int descriptor = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    bool whole = descriptor >= 0 ? pump(descriptor, decompressor, &err)
                                 : error_set(&err, ERROR_DISK, "%s", strerror(errno));
    if (!standard && descriptor >= 0)
        close(descriptor);
    if (!whole && !reading->stopped)
        complain("cannot read %s: %s", name, err.message);
    return whole && reading->handler->bytes(reading->handler->context, TEXT(""));
}

bool files_read(char *const *files, int count, const struct byte_handler *handler)
{
    struct file_input reading = {.handler = handler};
    struct decompressor *decompressor = decompressor_create(on_bytes, &reading);
    if (!decompressor) {
        complain("out of memory");
        return false;
    }
    bool going = count > 0 || read_file(&reading, decompressor, "-");
    for (int i = 0; going && i < count; i++)
        going = read_file(&reading, decompressor, files[i]);
    decompressor_free(decompressor);
    return going;
}

bool lines_read(char *const *files, int count, const struct line_handler *handler)
{
    struct line_input reading = {.handler = handler};
    bool going =
        files_read(files, count, &(struct byte_handler){start_lines, take_lines, &reading});
    buffer_free(&reading.partial);
    return going;
}
