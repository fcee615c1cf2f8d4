#include "proto/token_lines.h"

#include <ctype.h>

static struct text without_space(struct text text)
{
    text = text_without_bom(text);
    while (text.size && isspace((unsigned char)text.data[0]))
        text = (struct text){text.data + 1, text.size - 1};
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

bool token_lines_next(struct text file, struct text *rest, struct text *token)
{
    file = without_space(file);
    bool has_comments = memchr(file.data, '\n', file.size);
    while (text_split(rest, '\n', token)) {
        *token = without_space(*token);
        if (token->size && !(has_comments && token->data[0] == '#'))
            return true;
    }
    return false;
}
