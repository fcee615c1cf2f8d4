/* Bringing a table's folder up to date. All but persist_note_ask runs under `changing`. */
#pragma once

#include "daemon/catalog/entry.h"

/* Fails if the table has no folder to write in. */
bool persist_is_possible(const struct table *entry, struct error *err);

bool persist_ledger(struct table *entry, struct error *err);

/* Stops the directory's heartbeat, which would vouch for the ledger, until that is written. */
void persist_set_behind(struct table *entry, bool is_behind);

/* Saves the version's image, unless it is saved already. */
bool persist_version(struct table *entry, struct kept *kept, struct error *err);

/* Writes all that is due. A failure goes to the status and is tried again. */
void persist_all(struct table *entry);

/* Has the table's job write the ledger and call persist_all. */
void persist_soon(struct table *entry);

/* Under `lock`: records that a client wants the version, which spares it after a restart too. */
void persist_note_ask(struct table *entry, struct kept *kept);
