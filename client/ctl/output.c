#include "client/ctl/output.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/text_search.h"
#include "proto/timestamp.h"
#include "proto/utf8.h"

enum { PROGRESS_EVERY_MS = 250, LONGEST_CHARACTER = 4 };

struct buffer output;
static bool output_lost;
static bool progress_shown;

static void progress_erase(void)
{
    if (progress_shown)
        (void)fputs("\r\033[K", stderr);
    progress_shown = false;
}

void progress_show(uint64_t lines)
{
    static int64_t started_at, shown_at;
    int64_t now = monotonic_ms();
    if (!started_at)
        started_at = shown_at = now;
    if (now - shown_at < PROGRESS_EVERY_MS)
        return;
    shown_at = now;
    if (!isatty(STDERR_FILENO) || isatty(STDOUT_FILENO))
        return;
    (void)fprintf(stderr, "\r%" PRIu64 " lines, %" PRIu64 " a second\033[K", lines,
                  lines * 1000 / (uint64_t)(now - started_at));
    progress_shown = true;
}

/* Appends the first character of `text`, and returns its size there. */
static size_t append_character(struct buffer *out, struct text text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    size_t size = utf8_character_size(text);
    if (size == 0)
        buffer_append_string(out, "\xEF\xBF\xBD");
    else if (bytes[0] < ' ' || bytes[0] == 0x7F || (bytes[0] == 0xC2 && bytes[1] < 0xA0))
        buffer_printf(out, "\\u%04x", bytes[size - 1]);
    else
        buffer_append(out, bytes, size);
    return size ? size : 1;
}

void append_printable(struct buffer *out, struct text text)
{
    for (size_t at = 0; at < text.size;)
        at += append_character(out, (struct text){text.data + at, text.size - at});
}

static inline byte_vector may_be_special(byte_vector bytes)
{
    return are_control_characters(bytes) | (bytes == '\\');
}

void append_escaped(struct buffer *out, struct text text, const char *special)
{
    if (!text_has(text, may_be_special)) {
        buffer_append_text(out, text);
        return;
    }
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte && strchr(special, byte))
            buffer_printf(out, "\\%c",
                          byte == '\t'   ? 't'
                          : byte == '\r' ? 'r'
                          : byte == '\n' ? 'n'
                                         : byte);
        else
            buffer_append_byte(out, byte);
    }
}

/* Returns how much it took: it leaves an end that the next bytes may complete. */
static size_t append_for_terminal(struct buffer *out, struct text text, bool more_follows)
{
    size_t at = 0;
    while (at < text.size) {
        struct text rest = {text.data + at, text.size - at};
        if (*rest.data == '\n' || *rest.data == '\t' || text_starts_with(rest, "\r\n"))
            buffer_append_byte(out, text.data[at++]);
        else if (more_follows && rest.size < LONGEST_CHARACTER && !text_ends_with(rest, "\n") &&
                 (text_is(rest, "\r") || !utf8_character_size(rest)))
            break;
        else
            at += append_character(out, rest);
    }
    return at;
}

static bool write_all(const struct buffer *bytes)
{
    errno = ENOMEM;
    if (bytes->failed)
        return false;
    for (size_t done = 0; done < bytes->size;) {
        ssize_t size = write(STDOUT_FILENO, bytes->data + done, bytes->size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool flush(bool more_follows)
{
    if (output_lost || (!output.size && !output.failed))
        return !output_lost;
    struct buffer safe = {0};
    size_t taken = output.size;
    bool terminal = !output.failed && isatty(STDOUT_FILENO);
    if (terminal)
        taken = append_for_terminal(&safe, buffer_text(&output), more_follows);
    output_lost = !write_all(terminal ? &safe : &output);
    /* A closed pipe, as after `| head`, needs no message. */
    if (output_lost && errno != EPIPE)
        complain("cannot write the output: %s", strerror(errno));
    buffer_free(&safe);
    buffer_consume(&output, taken);
    return !output_lost;
}

bool output_flush(void)
{
    return flush(true);
}

bool output_close(void)
{
    progress_erase();
    bool written = flush(false);
    buffer_free(&output);
    return written;
}

int complain(const char *format, ...)
{
    char message[2 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct buffer line = {0};
    append_printable(&line, text_of(message));
    progress_erase();
    (void)fprintf(stderr, "lookupctl: %s\n", buffer_string(&line) ? line.data : "out of memory");
    buffer_free(&line);
    return 1;
}

void tally_add(struct line_tally *tally, const char *file, uint64_t line)
{
    if (tally->count++ == 0) {
        tally->file = file;
        tally->line = line;
    }
}

void tally_report(const struct line_tally *tally, const char *noun, const char *what)
{
    if (tally->count)
        complain("%" PRIu64 " %s%s %s (first: %s, line %" PRIu64 ")", tally->count, noun,
                 tally->count == 1 ? "" : "s", what, tally->file, tally->line);
}
