/* The files of the state directory. They share one format number. */
#pragma once

#include "daemon/base/checksummed.h"

enum { STATE_FORMAT = 2 };

#define FORMAT_FILE (&(const struct file_type){.magic = "lookupdF", .format = STATE_FORMAT})
#define DEFINITION_FILE (&(const struct file_type){.magic = "lookupdD", .format = STATE_FORMAT})
#define LEDGER_FILE (&(const struct file_type){.magic = "lookupdL", .format = STATE_FORMAT})
#define SNAPSHOT_TRAILER (&(const struct file_type){.magic = "lookupdS", .format = STATE_FORMAT})
