/* The format that hands each line to the sink unsplit; see reader_create_lines. */
#include "daemon/reader/format.h"

static bool emit_line(struct input *input, struct text line, const char *end, struct error *err)
{
    if ((size_t)(end - line.data) < line.size + LINE_PADDING) {
        struct buffer padded;
        if (!input_scratch(input, line.size + LINE_PADDING, &padded, err))
            return false;
        line.data = memcpy(padded.data, line.data, line.size);
    }
    /* In concatenated files, any line may start with a byte order mark. */
    struct cell cell = {*line.data == '\xEF' ? text_without_bom(line) : line, 0, CELL_TEXT};
    return input->sink->row(input->sink, &cell, 1, input->line, err);
}

static enum parse_step lines_step(void *parser, struct input *input, struct input_window *window,
                                  struct error *err)
{
    (void)parser;
    while (window->at < window->end) {
        const char *stop = find_line_break(window->at, window->end);
        struct text line = text_between(window->at, stop);
        if (line.size > input->limits->row)
            return step_if(input_refuse(input, input->line, err, ERROR_TOO_LARGE,
                                        "the line is longer than limits.row (%" PRIu64
                                        " bytes); raise it, or spread the "
                                        "id's segments over several lines",
                                        input->limits->row));
        if (stop == window->end && !window->last)
            break;
        if (stop == window->end && line.size && !stop[-1])
            return step_if(input_refuse_nul(input, err));
        if (line.size && !emit_line(input, line, window->end, err))
            return STEP_FAILED;
        window->at = stop;
        if (stop == window->end || !input_take_line_break(input, window))
            break;
    }
    return STEP_WAIT;
}

const struct format format_lines = {.name = "lines", .step = lines_step};
