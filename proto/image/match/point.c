#include "proto/image/match/point.h"

#include <time.h>

#include "proto/image/match/written_time.h"
#include "proto/number.h"
#include "proto/timestamp.h"

/* The years 0 to 9999. An offset from UTC can move a time past them. */
#define FIRST_MOMENT INT64_C(-62167219200000)
#define LAST_MOMENT INT64_C(253402300799999)

/* One end of a range. */
struct range_end {
    struct text text;
    struct point point;
    bool is_open;
    bool is_exact;   /* it is no number with too many digits, or with two meanings */
    bool is_date;    /* a time without hours */
    bool is_stored;  /* a date that is spelled as it is stored */
    bool is_integer; /* an address that is written as one */
};

static bool read_number(struct range_end *end)
{
    struct significand number;
    if (!number_read_significand(end->text, &number))
        return false;
    uint64_t sign = UINT64_C(1) << 63;
    uint64_t exponent = number.digits ? (sign >> 1) + (uint64_t)number.exponent : 0;
    struct point point = point_make(sign | exponent, number.digits << 1 | number.has_more);
    end->point = number.negative ? point_make(~point.high, ~point_rest(point)) : point;
    end->is_exact = !number.has_more;
    return true;
}

static bool read_unusual_time(struct range_end *end, int64_t *moment)
{
    enum written_time written = written_time_read(end->text, moment);
    end->is_date = written == WRITTEN_DATE;
    if (written != WRITTEN_OTHERWISE)
        return written != WRITTEN_WRONGLY;
    if (!timestamp_parse_event(end->text, moment))
        return false;
    end->is_exact = !written_time_may_be_serial(*moment);
    return true;
}

ALWAYS_INLINE bool read_time(struct range_end *end)
{
    int64_t moment;
    end->is_date = end->is_stored = timestamp_parse_date(end->text, &moment);
    bool is_usual = end->is_date || (!written_time_may_be_digits(end->text) &&
                                     timestamp_parse_event(end->text, &moment) &&
                                     !written_time_may_be_serial(moment));
    if (UNLIKELY(!is_usual) && !read_unusual_time(end, &moment))
        return false;
    end->point = point_of_time(moment < FIRST_MOMENT  ? FIRST_MOMENT
                               : moment > LAST_MOMENT ? LAST_MOMENT
                                                      : moment);
    return true;
}

static bool read_address(struct range_end *end)
{
    ip_address address;
    end->is_integer = ip_read_integer(end->text, &address);
    if (!end->is_integer && !ip_read(end->text, &address))
        return false;
    end->point =
        point_of_address(end->is_integer && address <= UINT32_MAX ? IPV4_FIRST | address : address);
    return true;
}

ALWAYS_INLINE bool read_value(enum point_type type, struct range_end *end)
{
    return type == POINT_TIME ? read_time(end)
           : type == POINT_IP ? read_address(end)
                              : read_number(end);
}

struct point point_read(enum point_type type, struct text text)
{
    struct range_end end = {.text = text};
    if (read_value(type, &end))
        return end.point;
    end.text = text_trim(text);
    return end.text.size < text.size && read_value(type, &end) ? end.point : POINT_LEAST;
}

const char *point_type_name(enum point_type type)
{
    return type == POINT_TIME ? "time" : type == POINT_IP ? "ip" : "number";
}

/* `infinity` is how PostgreSQL writes that open end. pandas and R leave out its last letters. */
static bool read_end(enum point_type type, struct text text, struct text infinity,
                     struct point open, struct range_end *end)
{
    *end = (struct range_end){.text = text_trim(text), .point = open, .is_exact = true};
    struct text inf = {infinity.data, infinity.size - strlen("inity")};
    end->is_open = !end->text.size || text_equal_ignoring_case(end->text, infinity) ||
                   text_equal_ignoring_case(end->text, inf);
    return end->is_open || (read_value(type, end) && end->is_exact);
}

static bool is_written_as_ipv4(const struct range_end *end)
{
    ip_address integer;
    return end->is_integer ? ip_read_integer(end->text, &integer) && integer <= UINT32_MAX
                           : !memchr(end->text.data, ':', end->text.size);
}

/* An open end reaches only as far as the other end's kind of address does. */
static bool settle_families(struct range_end *from, struct range_end *to, bool to_exclusive)
{
    if (from->is_open != to->is_open) {
        bool is_v4 = point_is_ipv4(from->is_open ? to->point : from->point);
        if (from->is_open)
            from->point = point_of_address(is_v4 ? IPV4_FIRST : 0);
        else
            to->point = point_of_address(is_v4 ? IPV4_LAST : ~(ip_address)0);
    }
    if (from->is_open || to->is_open || point_is_ipv4(from->point) == point_is_ipv4(to->point) ||
        !(is_written_as_ipv4(from) || is_written_as_ipv4(to)))
        return true;
    if (!from->is_integer || !to->is_integer)
        return false;
    if (to_exclusive && point_rest(to->point) == UINT64_C(1) << 32) {
        *to = (struct range_end){.point = point_of_address(IPV4_LAST), .is_open = true};
        return true;
    }
    /* A file of IPv6 ranges as integers starts at 0. */
    bool starts_at_zero = point_rest(from->point) == IPV4_FIRST && is_written_as_ipv4(from);
    from->point = point_of_address(0);
    return starts_at_zero;
}

static int64_t time_of(struct point point)
{
    return (int64_t)(point.low ^ UINT64_C(1) << 63);
}

static char *put_digits(char *at, char before, int number, int digits)
{
    *at = before;
    at += before != 0;
    for (int place = digits; place--; number /= 10)
        at[place] = (char)('0' + number % 10);
    return at + digits;
}

/* `of_date` is the time of day for which a date alone stands. */
static void append_time(struct buffer *out, const struct range_end *end, int64_t of_date)
{
    if (end->is_stored) {
        buffer_append_text(out, end->text);
        return;
    }
    int64_t since_first = time_of(end->point) - FIRST_MOMENT;
    struct tm parts = {0};
    gmtime_r(&(time_t){since_first / 1000 + FIRST_MOMENT / 1000}, &parts);
    char room[TIMESTAMP_SIZE];
    char *at = put_digits(room, 0, parts.tm_year + 1900, 4);
    at = put_digits(put_digits(at, '-', parts.tm_mon + 1, 2), '-', parts.tm_mday, 2);
    if (since_first % MILLISECONDS_A_DAY != of_date) {
        at = put_digits(put_digits(at, 'T', parts.tm_hour, 2), ':', parts.tm_min, 2);
        at = put_digits(at, ':', parts.tm_sec, 2);
        if (since_first % 1000)
            at = put_digits(at, '.', (int)(since_first % 1000), 3);
        *at++ = 'Z';
    }
    buffer_append_text(out, text_between(room, at));
}

/* Most files have IPv4 ranges as integers, and a key that is spelled as it is stored packs best. */
static void append_addresses(struct buffer *out, const struct match_rules *rules,
                             const struct span *span)
{
    bool is_open = !point_is_readable(span->first);
    struct point ends[] = {span->first, span->last};
    bool is_v4 = point_is_ipv4(span->first) && point_is_ipv4(span->last);
    bool reaches_the_end = point_rest(span->last) == (is_v4 ? IPV4_LAST : ~(ip_address)0);
    /* An end that is left out cannot say that the last address is in. */
    bool to_is_open =
        is_open || (rules->to_exclusive && reaches_the_end && point_is_ipv4(span->first) == is_v4);
    ends[1] = rules->to_exclusive ? point_after(ends[1]) : ends[1];
    for (uint32_t part = 0; part < rules->range_parts; part++) {
        buffer_append(out, &(char){RANGE_SEPARATOR}, part);
        if (part ? to_is_open : is_open)
            continue;
        if (is_v4)
            buffer_append_number(out, (uint32_t)ends[part].low);
        else
            ipv6_append(out, point_rest(ends[part]));
    }
}

static void append_end(struct buffer *out, enum point_type type, const struct range_end *end,
                       int64_t of_date)
{
    if (end->is_open)
        return;
    if (type == POINT_TIME)
        append_time(out, end, of_date);
    else
        number_append_value(out, end->text);
}

enum range_fault range_read(const struct match_rules *rules, struct text from_text,
                            struct text to_text, struct span *span, struct buffer *out)
{
    struct range_end from;
    struct range_end to;
    if (!read_end(rules->type, from_text, TEXT("-infinity"), POINT_LEAST, &from))
        return RANGE_BAD_FROM;
    if (!read_end(rules->type, to_text, TEXT("infinity"), POINT_GREATEST, &to))
        return RANGE_BAD_TO;
    if (rules->type == POINT_IP && !settle_families(&from, &to, rules->to_exclusive))
        return RANGE_MIXED;
    int64_t end_of_date = rules->to_exclusive ? 0 : MILLISECONDS_A_DAY - 1;
    if (to.is_date)
        to.point = point_of_time(time_of(to.point) + end_of_date);
    if (point_less(to.point, from.point))
        return RANGE_INVERTED;
    *span = (struct span){from.point,
                          rules->to_exclusive && !to.is_open ? point_before(to.point) : to.point};
    if (out && rules->type == POINT_IP) {
        append_addresses(out, rules, span);
    } else if (out) {
        append_end(out, rules->type, &from, 0);
        buffer_append(out, &(char){RANGE_SEPARATOR}, rules->range_parts - 1);
        append_end(out, rules->type, &to, end_of_date);
    }
    return RANGE_FINE;
}
