#include "proto/number.h"

enum { GREATEST_EXPONENT = 400 };

/* The digits of `whole` and `fraction` in a row, of which [first, last) are significant. */
struct decimal {
    struct text whole;
    struct text fraction;
    long first;
    long last;
    long point; /* how many of the digits stand before the decimal point */
    bool negative;
    bool has_exponent;
};

static bool take_sign(struct text *rest)
{
    return !text_take_any(rest, "+") && text_take_any(rest, "-");
}

static struct text take_digits(struct text *rest)
{
    size_t count = 0;
    while (count < rest->size && rest->data[count] >= '0' && rest->data[count] <= '9')
        count++;
    *rest = (struct text){rest->data + count, rest->size - count};
    return (struct text){rest->data - count, count};
}

static bool take_exponent(struct text *rest, long *exponent)
{
    bool negative = take_sign(rest);
    struct text digits = take_digits(rest);
    for (size_t i = 0; i < digits.size; i++) {
        *exponent = *exponent * 10 + (digits.data[i] - '0');
        if (*exponent > GREATEST_EXPONENT)
            return false;
    }
    *exponent = negative ? -*exponent : *exponent;
    return digits.size > 0;
}

static char digit_at(const struct decimal *number, long place)
{
    size_t at = (size_t)place;
    if (place < 0 || at >= number->whole.size + number->fraction.size)
        return '0';
    return at < number->whole.size ? number->whole.data[at]
                                   : number->fraction.data[at - number->whole.size];
}

static bool decimal_parse(struct text rest, struct decimal *number)
{
    *number = (struct decimal){.negative = take_sign(&rest)};
    number->whole = take_digits(&rest);
    if (text_take_any(&rest, "."))
        number->fraction = take_digits(&rest);
    long exponent = 0;
    number->has_exponent = text_take_any(&rest, "eE");
    if (number->has_exponent && !take_exponent(&rest, &exponent))
        return false;
    if (!number->whole.size || rest.size)
        return false;

    number->point = (long)number->whole.size + exponent;
    number->last = (long)(number->whole.size + number->fraction.size);
    while (number->first < number->last && digit_at(number, number->first) == '0')
        number->first++;
    while (number->first < number->last && digit_at(number, number->last - 1) == '0')
        number->last--;
    if (number->first == number->last)
        *number = (struct decimal){.has_exponent = number->has_exponent};
    return true;
}

static void decimal_append(struct buffer *out, const struct decimal *number)
{
    if (number->negative)
        buffer_append_byte(out, '-');
    if (number->first >= number->point)
        buffer_append_byte(out, '0');
    for (long place = number->first; place < number->point; place++)
        buffer_append_byte(out, digit_at(number, place));
    if (number->last > number->point)
        buffer_append_byte(out, '.');
    for (long place = number->point; place < number->last; place++)
        buffer_append_byte(out, digit_at(number, place));
}

void number_append_value(struct buffer *out, struct text text)
{
    struct decimal number;
    if (!number_is_plain(text) && decimal_parse(text, &number))
        decimal_append(out, &number);
    else
        buffer_append_text(out, text);
}

bool number_append_respelled(struct buffer *out, struct text text)
{
    if (number_is_plain(text))
        return false;
    size_t start = out->size;
    number_append_value(out, text);
    struct text value = {buffer_text(out).data + start, out->size - start};
    if (!out->failed && !text_equal(text, value))
        return true;
    out->size = start;
    return false;
}

bool number_append_integer(struct buffer *out, struct text text, bool bare)
{
    if (number_is_plain(text)) {
        buffer_append_text(out, text);
        return true;
    }
    struct decimal number;
    if (!decimal_parse(text_trim(text), &number) || number.last > number.point ||
        (number.has_exponent && !bare))
        return false;
    decimal_append(out, &number);
    return true;
}

static uint64_t digits_from(const struct decimal *number, long first, long count)
{
    static const uint64_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000};
    uint64_t value = 0;
    long place = first;
    for (; place < number->last && place < first + count; place++)
        value = value * 10 + (uint64_t)(digit_at(number, place) - '0');
    for (long zeros = first + count - place; value && zeros > 0; zeros -= 6)
        value *= powers[zeros < 6 ? zeros : 6];
    return value;
}

bool number_read_significand(struct text text, struct significand *number)
{
    enum { HALF = SIGNIFICANT_DIGITS / 2 };
    struct decimal decimal;
    if (!decimal_parse(text, &decimal))
        return false;
    unsigned __int128 upper = digits_from(&decimal, decimal.first, HALF);
    *number = (struct significand){
        .digits = upper * UINT64_C(10000000000000000000) +
                  digits_from(&decimal, decimal.first + HALF, HALF),
        .exponent = decimal.point - decimal.first,
        .negative = decimal.negative,
        .has_more = decimal.last - decimal.first > SIGNIFICANT_DIGITS,
    };
    return true;
}
