/*
 * Outside any array or document, a line that is one object is taken as it stands, and a line that
 * is no JSON passes through. Inside, the walk keeps only the path to where it stands.
 */
#include "client/ctl/event_stream.h"

#include "client/ctl/event.h"

enum { DEEPEST = 256, SHORT_WAIT = 64 << 10 };

enum stream_step { GO_ON, NEED_MORE, STOPPED };

enum stream_layout { UNDECIDED, LOOSE_EVENTS, DOCUMENTS };

struct open_bracket {
    size_t path_size;
    char closer;
    bool searched;   /* the events may be in it */
    bool has_events; /* its elements are */
};

struct event_stream {
    const struct event_handler *handler;
    const char *rows_at;
    enum stream_layout layout; /* as far as `rows_at` tells it */
    struct buffer pending;
    size_t retry_size;
    uint64_t total;
    struct buffer path;
    struct buffer chosen; /* the path of the events in this file's documents */

    struct stream_place {
        struct input_line line;
        char *at;
        char *end;
        bool last;
        bool mid_line;
        bool passing;    /* a line whose start has passed through */
        bool in_bad;     /* a malformed object of several lines, whose inner ones are no events */
        bool ends_in_cr; /* the file's lines do */
        enum stream_layout layout;
        bool looks_ahead; /* it stops at the first event */
        bool has_chosen;
        bool found; /* in the current document */
        bool after_name;
        size_t depth;
    } place;
    struct open_bracket open[DEEPEST];
};

static enum stream_step going(bool ok)
{
    return ok ? GO_ON : STOPPED;
}

static enum stream_step stop(struct event_stream *stream, const char *problem)
{
    const struct event_handler *handler = stream->handler;
    return going(!stream->place.looks_ahead &&
                 handler->stop(handler->context, &stream->place.line, problem));
}

static struct scanner scanner_at(const struct stream_place *place)
{
    struct scanner scanner = event_scanner(text_between(place->at, place->end));
    scanner.more_follows = !place->last;
    return scanner;
}

static enum stream_step await_more(struct event_stream *stream)
{
    return stream->place.end - stream->place.at <= LONGEST_LINE
               ? NEED_MORE
               : stop(stream, "the event is longer than 64 MiB");
}

static void advance(struct stream_place *place, const char *to)
{
    for (; place->at < to; place->at++)
        place->line.number += *place->at == '\n' || (*place->at == '\r' && place->at[1] != '\n');
    place->mid_line = true;
}

/* Hands over the value that ends at `end`, on one line: a line break is never within a string. */
static enum stream_step take_value(struct event_stream *stream, const char *end)
{
    const struct event_handler *handler = stream->handler;
    struct stream_place *place = &stream->place;
    struct input_line line = place->line;
    char *start = place->at;
    char *to = start;
    bool in_indent = false;
    advance(place, end);
    for (const char *from = start; from < end; from++) {
        in_indent =
            *from == '\n' || *from == '\r' || (in_indent && (*from == ' ' || *from == '\t'));
        if (!in_indent)
            *to++ = *from;
    }
    line.text = text_between(start, to);
    bool is_event = false;
    stream->total++;
    return going(handler->event(handler->context, &line, &is_event) &&
                 (is_event || handler->other(handler->context, &line, true, true)));
}

static enum stream_step pass_line(struct event_stream *stream)
{
    struct stream_place *place = &stream->place;
    char *end =
        memchr(place->at, place->ends_in_cr ? '\r' : '\n', (size_t)(place->end - place->at));
    bool ends = end || place->last;
    if (!ends && place->end - place->at < SHORT_WAIT)
        return NEED_MORE;
    struct input_line piece = place->line;
    bool starts = !place->passing;
    piece.text = text_between(place->at, end ?: place->end);
    place->in_bad |= text_is(piece.text, "{") || text_is(piece.text, "{\r");
    place->at = end ? end + 1 : place->end;
    place->line.number += ends;
    place->passing = !ends;
    place->mid_line = false;
    stream->total += ends;
    return going(stream->handler->other(stream->handler->context, &piece, starts, ends));
}

static enum stream_step open_bracket(struct event_stream *stream, bool searched, bool has_events)
{
    struct stream_place *place = &stream->place;
    if (place->depth == DEEPEST)
        return stop(stream, "arrays and objects are nested too deeply");
    stream->open[place->depth++] = (struct open_bracket){
        stream->path.size, *place->at == '[' ? ']' : '}', searched, has_events};
    place->found |= has_events;
    place->after_name = false;
    advance(place, place->at + 1);
    return GO_ON;
}

static enum stream_step await_or_stop(struct event_stream *stream, enum scan_result result,
                                      const struct scanner *scanner)
{
    return result == SCAN_INCOMPLETE ? await_more(stream) : stop(stream, scanner->problem);
}

static enum stream_step take_name(struct event_stream *stream)
{
    struct scanner scanner = scanner_at(&stream->place);
    struct scanned name;
    enum scan_result result = scan_member(&scanner, true, &name);
    if (result != SCAN_OK)
        return await_or_stop(stream, result, &scanner);
    buffer_append(&stream->path, ".", stream->path.size > 0);
    scanned_append_text(&stream->path, &name);
    stream->place.after_name = true;
    advance(&stream->place, scanner.at);
    return GO_ON;
}

/* An element of an array that may hold the events has the key. */
static enum stream_step choose(struct event_stream *stream, struct open_bracket *array)
{
    struct stream_place *place = &stream->place;
    if (place->has_chosen)
        return stop(stream, "a second array has objects with the key; name one with --rows-at");
    buffer_clear(&stream->chosen);
    buffer_append_text(&stream->chosen, buffer_text(&stream->path));
    place->has_chosen = place->found = array->has_events = true;
    return place->looks_ahead ? STOPPED : GO_ON;
}

static enum stream_step take_inner_value(struct event_stream *stream, struct open_bracket *around)
{
    struct stream_place *place = &stream->place;
    bool is_candidate = around->searched && around->closer == ']' && !stream->rows_at;
    bool nested = *place->at == '{' || *place->at == '[';
    if (nested && around->searched && !around->has_events && !is_candidate) {
        struct text wanted =
            stream->rows_at ? text_of(stream->rows_at) : buffer_text(&stream->chosen);
        return open_bracket(stream, true,
                            *place->at == '[' && (stream->rows_at || place->has_chosen) &&
                                text_equal(buffer_text(&stream->path), wanted));
    }
    struct scanner scanner = scanner_at(place);
    struct scanned value;
    enum scan_result result = scan_value(&scanner, &value);
    if (result != SCAN_OK)
        return nested && !around->has_events && !is_candidate
                   ? open_bracket(stream, false, false)
                   : await_or_stop(stream, result, &scanner);
    if (around->has_events)
        return take_value(stream, scanner.at);
    if (is_candidate && value.kind == SCAN_OBJECT &&
        stream->handler->has_key(stream->handler->context, value.text))
        return choose(stream, around);
    place->after_name = false;
    advance(place, scanner.at);
    return GO_ON;
}

static bool is_gap(char byte)
{
    return byte == ' ' || byte == '\t' || byte == ',';
}

static enum stream_step step_inside(struct event_stream *stream)
{
    struct stream_place *place = &stream->place;
    struct open_bracket *around = &stream->open[place->depth - 1];
    if (*place->at == '\r' && place->at + 1 == place->end && !place->last)
        return NEED_MORE;
    if (is_gap(*place->at) || *place->at == '\n' || *place->at == '\r') {
        advance(place, place->at + 1);
        return GO_ON;
    }
    if (place->after_name)
        return take_inner_value(stream, around);
    stream->path.size = around->path_size;
    if (*place->at != around->closer)
        return around->closer == '}' ? take_name(stream) : take_inner_value(stream, around);
    advance(place, place->at + 1);
    if (--place->depth || place->found)
        return GO_ON;
    return stop(stream, "the document has no array of events where --rows-at or the first document "
                        "has; \"--rows-at .\" takes each object as an event");
}

static enum stream_step open_document(struct event_stream *stream, bool has_events)
{
    stream->path.size = 0;
    stream->place.found = false;
    return open_bracket(stream, !has_events, has_events);
}

/* A file's first object is a document if it lacks the key, and an object in one of its arrays has
 * it. */
static enum stream_step decide_layout(struct event_stream *stream, char *start)
{
    struct stream_place *place = &stream->place;
    struct scanner scanner = scanner_at(place);
    struct scanned object;
    scanner.at = start;
    enum scan_result result = scan_value(&scanner, &object);
    if (result == SCAN_INCOMPLETE && place->end - place->at <= LONGEST_LINE)
        return NEED_MORE;
    place->layout = LOOSE_EVENTS;
    if (result == SCAN_OK && stream->handler->has_key(stream->handler->context, object.text))
        return GO_ON;
    struct stream_place before = *place;
    place->looks_ahead = true;
    place->at = start;
    for (enum stream_step step = open_document(stream, false);
         step == GO_ON && place->depth && place->at < place->end;)
        step = step_inside(stream);
    before.layout = place->has_chosen ? DOCUMENTS : LOOSE_EVENTS;
    before.has_chosen = place->has_chosen;
    *place = before;
    return GO_ON;
}

/* The first byte from `at` on that is not among `skipped`; NULL if that has yet to come. */
static const char *next_byte(const struct stream_place *place, const char *at, const char *skipped)
{
    at += strspn(at, skipped);
    return at < place->end || place->last ? at : NULL;
}

/* `start` is the brace. What follows on the object's last line must be another event, or nothing.
 */
static enum stream_step take_loose_event(struct event_stream *stream, char *start)
{
    struct stream_place *place = &stream->place;
    struct scanner scanner = scanner_at(place);
    scanner.at = start;
    enum scan_result result = scan_value(&scanner, &(struct scanned){0});
    const char *next = result == SCAN_OK ? next_byte(place, scanner.at, " \t,") : NULL;
    if (result == SCAN_INVALID)
        return pass_line(stream);
    if (!next || (*next == '\r' && next + 1 == place->end && !place->last))
        return await_more(stream);
    if (next < place->end && (!*next || !strchr("{[\r\n", *next)))
        return pass_line(stream);
    place->at = start;
    return take_value(stream, scanner.at);
}

static enum stream_step take_line_break(struct stream_place *place, char *at)
{
    if (*at == '\r' && at + 1 == place->end && !place->last)
        return NEED_MORE;
    place->ends_in_cr = *at == '\r' && at[1] != '\n';
    place->at = at + 1 + (*at == '\r' && at[1] == '\n');
    place->line.number++;
    place->mid_line = false;
    return GO_ON;
}

/* The fast path, for lines that are one event each. NEED_MORE if the first is not. */
static enum stream_step take_whole_lines(struct event_stream *stream)
{
    const struct event_handler *handler = stream->handler;
    struct stream_place *place = &stream->place;
    uint64_t first = place->line.number;
    while (place->at < place->end) {
        char *end = memchr(place->at, '\n', (size_t)(place->end - place->at));
        bool is_event = end || place->last;
        place->line.text = text_between(place->at, end ?: place->end);
        if (is_event && !handler->event(handler->context, &place->line, &is_event))
            return STOPPED;
        if (!is_event)
            break;
        place->at = end ? end + 1 : place->end;
        place->line.number++;
    }
    stream->total += place->line.number - first;
    return place->line.number > first ? GO_ON : NEED_MORE;
}

static enum stream_step step_outside(struct event_stream *stream)
{
    struct stream_place *place = &stream->place;
    if (place->passing || (place->in_bad && (*place->at == ' ' || *place->at == '\t')))
        return pass_line(stream);
    place->in_bad = false;
    if (place->layout == LOOSE_EVENTS && !place->mid_line && !place->ends_in_cr) {
        enum stream_step step = take_whole_lines(stream);
        if (step != NEED_MORE)
            return step;
    }
    if (*place->at == '\xEF' && place->end - place->at < 3 && !place->last)
        return NEED_MORE;
    struct text unmarked = text_without_bom(text_between(place->at, place->end));
    if (unmarked.data != place->at) {
        place->at += unmarked.data - place->at;
        return GO_ON;
    }
    char *start = place->at + strspn(place->at, " \t,");
    if (start == place->end && !place->last)
        return await_more(stream);
    if (start == place->end && place->mid_line) {
        place->at = start;
        return GO_ON;
    }
    bool has_commas = memchr(place->at, ',', (size_t)(start - place->at));
    if ((*start == '\n' || *start == '\r') &&
        (place->mid_line || has_commas || (*start == '\r' && place->ends_in_cr)))
        return take_line_break(place, start);
    if (*start == '{' && place->layout == UNDECIDED)
        return decide_layout(stream, start);
    if (*start == '{' && place->layout == LOOSE_EVENTS)
        return take_loose_event(stream, start);
    const char *first = *start == '[' ? next_byte(place, start + 1, " \t\r\n") : start;
    if (!first)
        return await_more(stream);
    if (*start != '{' && (*start != '[' || (*first != '{' && *first != ']')))
        return pass_line(stream);
    place->at = start;
    place->layout = place->layout ?: LOOSE_EVENTS;
    return open_document(stream, *start == '[' && !stream->rows_at);
}

static void open_file(void *context, const char *file)
{
    struct event_stream *stream = context;
    stream->place =
        (struct stream_place){.line = {.file = file, .number = 1}, .layout = stream->layout};
    stream->retry_size = 0;
}

static bool take_bytes(void *context, struct text bytes)
{
    struct event_stream *stream = context;
    struct stream_place *place = &stream->place;
    struct buffer *pending = &stream->pending;
    buffer_append_text(pending, bytes);
    /* The NUL after the bytes lets the steps look at one more than there are. */
    if (!buffer_string(pending) || stream->path.failed || stream->chosen.failed)
        return !complain("out of memory");
    /* Scanning a long event anew for each piece would take quadratic time. */
    if (bytes.size && pending->size < stream->retry_size && pending->size <= LONGEST_LINE &&
        !text_ends_with(bytes, "}\n"))
        return true;
    place->at = pending->data;
    place->end = pending->data + pending->size;
    place->last = !bytes.size;
    enum stream_step step = GO_ON;
    while (step == GO_ON && (place->at < place->end || (place->last && place->passing)))
        step = place->depth ? step_inside(stream) : step_outside(stream);
    if (step != STOPPED && place->last && place->depth)
        step = stop(stream, "the input ends before its closing bracket");
    if (step == STOPPED || !stream->handler->pause(stream->handler->context) || !output_flush())
        return false;
    progress_show(stream->total);
    buffer_consume(pending, (size_t)(place->at - pending->data));
    stream->retry_size = pending->size > SHORT_WAIT ? 2 * pending->size : 0;
    return true;
}

bool events_read(char *const *files, int count, const char *rows_at,
                 const struct event_handler *handler)
{
    struct event_stream stream = {.handler = handler};
    if (rows_at && strcmp(rows_at, ".") == 0) {
        stream.layout = LOOSE_EVENTS;
    } else if (rows_at) {
        stream.layout = DOCUMENTS;
        stream.rows_at = rows_at + (*rows_at == '.');
    }
    bool done = files_read(files, count, &(struct byte_handler){open_file, take_bytes, &stream});
    buffer_free(&stream.pending);
    buffer_free(&stream.path);
    buffer_free(&stream.chosen);
    return done;
}
