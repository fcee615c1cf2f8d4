#include "client/lib/unquote.h"

char *unquote_escaped(char *to, struct text json)
{
    /* The caller's room, which is ample, so this buffer never grows. */
    struct buffer room = {.data = to, .capacity = json.size + VECTOR_SIZE};
    struct scanner scanner = scanner_over(json);
    struct scanned string;
    if (scan_value(&scanner, &string) == SCAN_OK)
        scanned_append_text(&room, &string);
    return to + room.size;
}
