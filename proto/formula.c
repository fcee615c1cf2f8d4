#include "proto/formula.h"

#include "proto/json_scan.h"

static bool is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

static bool is_negative_number(struct text text)
{
    struct scanner scanner = scanner_over(text);
    struct scanned number;
    return text.data[0] == '-' && scan_value(&scanner, &number) == SCAN_OK &&
           number.text.size == text.size;
}

/* Some spreadsheets drop leading white space before they look. */
bool would_run_as_formula(struct text text)
{
    if (text.size && is_one_of(text.data[0], "\t\r"))
        return true;
    size_t first = 0;
    while (first < text.size && is_one_of(text.data[first], " \t\r\n"))
        first++;
    return first < text.size && is_one_of(text.data[first], "=+-@") && !is_negative_number(text);
}
