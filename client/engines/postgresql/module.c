/* What the server runs when it loads the module. */
#include "client/engines/postgresql/statement.h"

PG_MODULE_MAGIC;

void _PG_init(void); /* NOLINT(bugprone-reserved-identifier) */
void _PG_init(void)  /* NOLINT(bugprone-reserved-identifier) */
{
    session_define_settings();
    statement_install_hook();
}
