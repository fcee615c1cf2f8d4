/*
 * Folders that a table format manages: Delta, Iceberg and Hudi. They keep replaced and deleted rows
 * in files that their logs no longer name, so their files are never read as loose parts.
 */
#pragma once

#include "daemon/source/files/listing.h"

/* Refuses a plan that has a file in such a folder of the listing. */
bool managed_check(const struct listing *listing, const struct source_plan *plan,
                   struct error *err);
