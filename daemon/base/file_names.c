#include "daemon/base/file_names.h"

#include "proto/text.h"

enum mark_place { MARK_AT_START, MARK_AT_END, MARK_WHOLE };

static const struct side_file_mark {
    const char *text;
    enum mark_place place;
} marks[] = {
    {".tmp", MARK_AT_END},     {".part", MARK_AT_END},     {"._COPYING_", MARK_AT_END},
    {"~", MARK_AT_END},        {"~$", MARK_AT_START},      {".metadata", MARK_AT_END},
    {".crc", MARK_AT_END},     {".md5", MARK_AT_END},      {"manifest", MARK_WHOLE},
    {"README", MARK_AT_START}, {"readme.txt", MARK_WHOLE}, {"readme.md", MARK_WHOLE},
};

static bool has_mark(struct text name, const struct side_file_mark *mark)
{
    if (mark->place == MARK_WHOLE)
        return text_equal_ignoring_case(name, text_of(mark->text));
    return mark->place == MARK_AT_END ? text_ends_with(name, mark->text)
                                      : text_starts_with(name, mark->text);
}

bool file_name_is_side_file(const char *name, const char *match)
{
    const char *slash = strrchr(name, '/');
    struct text base = text_of(slash ? slash + 1 : name);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (has_mark(base, &marks[i]) && !(match && strstr(match, marks[i].text)))
            return true;
    }
    return false;
}
