/* The process's one control page (proto/share/protocol.h). It is made when it is first needed, and
 * until then there is nobody to tell. For any thread but an event loop. */
#pragma once

#include "proto/share/protocol.h"

/* `*fd` stays the page's own. Nothing can be written through it. */
struct share_page *control_page_open(int *fd, struct error *err);

/* Call it once the change is in force, and before it is reported as done. */
void control_page_note_rules(void);

/* These surround the exchange of a table's serving version, and nothing that may wait. */
void control_page_begin_swap(const char *table);
void control_page_end_swap(const char *table);
