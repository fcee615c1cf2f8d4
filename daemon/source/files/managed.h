/*
 * Folders that a table format manages: Delta, Iceberg and Hudi. They keep replaced and deleted rows
 * in files that their logs no longer name, so their files are never read as loose parts.
 */
#pragma once

#include "daemon/source/files/file_source.h"

/* Refuses a plan that has a file in such a folder of the listing. */
bool managed_check(const struct listing *listing, const struct source_plan *plan,
                   struct error *err);

/* Refuses a source that is a partition of such a folder, or Iceberg's folder of data. */
bool managed_check_above(const struct file_source *files, const struct source_plan *plan,
                         const struct fetch *fetch, struct error *err);
