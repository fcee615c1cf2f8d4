/* The backend's connection to its daemon, and the settings behind it. */
#pragma once

#include "postgres.h"

#include "fmgr.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "client/lookup.h"

void session_define_settings(void);

struct lookup_client *session_client(void);

/* Interrupts are served only once liblookup has returned: an error must not jump through it. */
bool session_is_interrupted(void *context);

/* Raises the client's error, or the interrupt that cancelled the call, unless `status` is OK. */
void session_check(enum lookup_status status);

/* From the database's encoding to UTF-8, which may lie in `value`, and back. */
struct lookup_text session_to_utf8(const text *value);
text *session_from_utf8(struct lookup_text value);

/* A table's or column's name in UTF-8. NULL for NULL. */
const char *session_name(const text *name);

/* NULL for a miss or a null. */
text *session_cell(const struct lookup_cells *cells, size_t index);

/* NULL if it is null or was left out. */
static inline text *text_argument(FunctionCallInfo fcinfo, int index)
{
    return index < PG_NARGS() && !PG_ARGISNULL(index) ? PG_GETARG_TEXT_PP(index) : NULL;
}
