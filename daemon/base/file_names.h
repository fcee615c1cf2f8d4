/* What a file's name says about it, in a folder or an archive. Names use slashes. */
#pragma once

#include <stdbool.h>

/*
 * Whether the file is a copy in progress, a backup, a checksum or a note. It is not if `match`,
 * which may be NULL, spells out what marks it as one.
 */
bool file_name_is_side_file(const char *name, const char *match);
