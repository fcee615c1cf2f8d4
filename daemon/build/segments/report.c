#include "daemon/build/segments/report.h"

#include <inttypes.h>

#include "proto/json_write.h"
#include "proto/timestamp.h"

struct build_report report_start(void)
{
    return (struct build_report){.started_at = timestamp_now(), .started_ms = monotonic_ms()};
}

void report_file(struct build_report *report, const char *name, uint64_t lines)
{
    const char *slash = strchr(name, '/');
    struct text folder = slash ? text_between(name, slash) : TEXT(".");
    report->files++;
    if (report->folders > 0 && text_equal(folder, buffer_text(&report->folder)))
        return;
    if (report->folders++ > 0)
        buffer_printf(&report->folder_lines, "%" PRIu64 ",", lines - report->lines_before_folder);
    json_write_string(&report->folder_lines, folder);
    buffer_append_byte(&report->folder_lines, ':');
    report->lines_before_folder = lines;
    report->folder.size = 0;
    buffer_append_text(&report->folder, folder);
}

bool report_write(const struct build_report *report, uint64_t lines, uint64_t unique_ids,
                  uint64_t max_lines, struct buffer *out, struct error *err)
{
    buffer_printf(out,
                  "{\"files_processed\":%" PRIu64 ",\"folders_processed\":%" PRIu64
                  ",\"folders_processed_lines\":{",
                  report->files, report->folders);
    buffer_append_text(out, buffer_text(&report->folder_lines));
    if (report->folders > 0)
        buffer_append_number(out, lines - report->lines_before_folder);
    buffer_printf(out,
                  "},\"total_lines\":%" PRIu64 ",\"unique_ids\":%" PRIu64 ",\"max_lines\":", lines,
                  unique_ids);
    if (max_lines)
        buffer_append_number(out, max_lines);
    else
        buffer_append_string(out, "null");

    char start[TIMESTAMP_SIZE];
    char end[TIMESTAMP_SIZE];
    int64_t duration_ms = monotonic_ms() - report->started_ms;
    buffer_printf(out, ",\"start\":\"%s\",\"end\":\"%s\",\"duration\":%.3f}",
                  timestamp_format(start, report->started_at),
                  timestamp_format(end, report->started_at + duration_ms),
                  (double)duration_ms / 1000);
    return !(out->failed || report->folder.failed || report->folder_lines.failed) ||
           error_no_memory(err);
}

void report_free(struct build_report *report)
{
    buffer_free(&report->folder);
    buffer_free(&report->folder_lines);
}
