#include "daemon/source/web/link.h"

/* Like text_split, but a separator inside <...> or "..." does not count. */
static struct text take_until(struct text *rest, char separator)
{
    size_t size = 0;
    for (char closer = 0; size < rest->size && (closer || rest->data[size] != separator); size++) {
        char byte = rest->data[size];
        if (closer == '"' && byte == '\\' && size + 1 < rest->size)
            size++;
        else if (closer && byte == closer)
            closer = 0;
        else if (!closer && (byte == '"' || byte == '<'))
            closer = byte == '<' ? '>' : '"';
    }
    struct text piece = {rest->data, size};
    *rest = text_between(rest->data + size + (size < rest->size), rest->data + rest->size);
    return text_trim(piece);
}

static struct text unwrapped(struct text text, char opener, char closer)
{
    bool wrapped = text.size >= 2 && text.data[0] == opener && text.data[text.size - 1] == closer;
    return wrapped ? text_trim((struct text){text.data + 1, text.size - 2}) : text;
}

static bool has_relation(struct text parameters, const char *relation)
{
    bool found = false;
    while (parameters.size) {
        struct text value = take_until(&parameters, ';');
        struct text name = take_until(&value, '=');
        if (text_equal_ignoring_case(name, TEXT("anchor")))
            return false; /* the link is about something else than this reply */
        value = unwrapped(unwrapped(text_trim(value), '"', '"'), '\'', '\'');
        while (text_equal_ignoring_case(name, TEXT("rel")) && value.size)
            found |= text_equal_ignoring_case(take_until(&value, ' '), text_of(relation));
    }
    return found;
}

bool link_find(struct text header, const char *relation, struct text *target)
{
    while (header.size) {
        struct text link = take_until(&header, ',');
        *target = unwrapped(take_until(&link, ';'), '<', '>');
        if (has_relation(link, relation))
            return true;
    }
    return false;
}
