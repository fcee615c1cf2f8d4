/* An Excel workbook (xlsx): a zip archive of XML files, as ECMA-376 describes it. */
#pragma once

#include "daemon/reader/archive/members.h"

/* Also true for Office's other documents, which workbook_read refuses by name. */
bool workbook_recognises(const struct archive_members *members);

bool workbook_read(struct input *input, struct archive_members *members, struct error *err);
