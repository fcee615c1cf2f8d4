#include "proto/formula.h"

#include "proto/json_scan.h"

static bool is_negative_number(struct text text)
{
    struct scanner scanner = scanner_over(text);
    struct scanned number;
    return text.data[0] == '-' && scan_value(&scanner, &number) == SCAN_OK &&
           number.text.size == text.size;
}

/* Some spreadsheets skip leading white space before they look for a formula. */
bool formula_starts(struct text text)
{
    struct text rest = text;
    if (text_take_any(&rest, "\t\r"))
        return true;
    while (text_take_any(&rest, " \t\r\n"))
        continue;
    return text_take_any(&rest, "=+-@") && !is_negative_number(text);
}
