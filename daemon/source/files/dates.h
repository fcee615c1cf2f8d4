/* How much of a date the names of nested folders spell: 2026/12/31, year=2026/month=12/day=31. */
#pragma once

#include "proto/text.h"

enum date_part { DATE_NONE, DATE_YEAR, DATE_MONTH, DATE_WHOLE };

/* How far the date goes with this folder, whose parents spell it up to `above`; else DATE_NONE. */
enum date_part folder_date_part(struct text name, enum date_part above);

/* For a name such as export-2026-12-31. */
bool folder_mentions_date(struct text name);

/* Such as a Unix time or the number of a run. */
bool folder_is_numbered(struct text name);
