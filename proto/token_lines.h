/* A token file holds one token a line. Where it has several lines, # starts a comment. */
#pragma once

#include "proto/text.h"

/* Takes the next token off `rest`, which starts as all of `file`. False after the last. */
bool token_lines_next(struct text file, struct text *rest, struct text *token);
