#include "daemon/source/aws/profile.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/base/files.h"

enum { MAX_FILE_SIZE = 16 << 20 };

const char *aws_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

/* The config file writes [profile NAME] and [services NAME], the credentials file [NAME]. */
struct profile_section {
    const char *kind; /* with its space */
    const char *name;
    const char *prefix; /* for the names of its settings */
    bool found;
};

static bool opens(struct text line, const struct profile_section *section)
{
    const char *close = memchr(line.data, ']', line.size);
    struct text title = text_trim(text_between(line.data + 1, close ? close : line.data + 1));
    if (text_starts_with(title, section->kind))
        title =
            text_trim(text_between(title.data + strlen(section->kind), title.data + title.size));
    else if (section->prefix[0] || !text_is(title, "default"))
        return false;
    if (title.size >= 2 && title.data[0] == '"' && text_ends_with(title, "\""))
        title = (struct text){title.data + 1, title.size - 2};
    return text_is(title, section->name);
}

static void read_settings(struct buffer *settings, struct text contents,
                          struct profile_section *section)
{
    contents = text_without_bom(contents);
    bool inside = false;
    struct text outer = {0};
    size_t outer_indent = SIZE_MAX; /* lines indented further belong to the setting above them */
    for (struct text raw; text_split(&contents, '\n', &raw);) {
        raw.size -= text_ends_with(raw, "\r");
        struct text line = text_trim(raw);
        if (line.size == 0 || strchr("#;", line.data[0]) || memchr(line.data, '\0', line.size))
            continue;
        size_t indent = (size_t)(line.data - raw.data);
        const char *equals = memchr(line.data, '=', line.size);
        if (line.data[0] == '[') {
            inside = opens(line, section);
            section->found |= inside;
            outer_indent = SIZE_MAX;
        } else if (inside && equals) {
            struct text name = text_trim(text_between(line.data, equals));
            struct text value = text_trim(text_between(equals + 1, line.data + line.size));
            buffer_append_string(settings, section->prefix);
            if (indent > outer_indent) {
                buffer_append_text(settings, outer);
                buffer_append_byte(settings, '.');
            } else {
                outer = name;
                outer_indent = value.size == 0 ? indent : SIZE_MAX;
            }
            buffer_append_text(settings, name);
            buffer_append_byte(settings, '\0');
            buffer_append_text(settings, value);
            buffer_append_byte(settings, '\0');
        }
    }
}

static bool read_file(struct buffer *contents, bool is_config, struct error *err)
{
    const char *named = aws_variable(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    const char *usual = is_config ? "~/.aws/config" : "~/.aws/credentials";
    const char *spelled = named ? named : usual;
    const char *home = spelled[0] == '~' ? aws_variable("HOME") : "";
    if (!home)
        return true;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s%s", home, spelled + (spelled[0] == '~'));

    /* A sandboxed service cannot even look into the home folder. */
    return file_read(path, MAX_FILE_SIZE, contents, err) || errno == ENOENT || errno == ENOTDIR ||
           (errno == EACCES && !named);
}

static bool read_services(struct aws_profile *profile, struct text config, struct error *err)
{
    const char *named = profile_get(profile, "services");
    if (!named)
        return true;
    struct buffer settings = {0};
    struct profile_section section = {"services ", named, "services.", false};
    read_settings(&settings, config, &section);
    bool ok = section.found ||
              error_set(err, ERROR_BAD_CONFIG,
                        "the AWS profile %s names the services %s, but the AWS config file has no "
                        "such section; add it",
                        QUOTED(text_of(profile->name)), QUOTED(text_of(named)));
    buffer_append_text(&profile->settings, buffer_text(&settings));
    profile->settings.failed |= settings.failed;
    buffer_free(&settings);
    return ok;
}

bool profile_load(struct aws_profile *profile, const char *name, struct error *err)
{
    profile->name = name ?: aws_variable("AWS_PROFILE") ?: "default";
    struct buffer config = {0};
    struct buffer credentials = {0};
    struct profile_section in_config = {"profile ", profile->name, "", false};
    struct profile_section in_credentials = {"", profile->name, "", false};
    bool ok = read_file(&config, true, err) && read_file(&credentials, false, err);
    if (ok) {
        read_settings(&profile->settings, buffer_text(&config), &in_config);
        read_settings(&profile->settings, buffer_text(&credentials), &in_credentials);
        profile->exists = in_config.found || in_credentials.found;
        ok = (profile->settings.failed || read_services(profile, buffer_text(&config), err)) &&
             (!profile->settings.failed || error_no_memory(err));
    }
    buffer_free(&config);
    buffer_free(&credentials);
    return ok;
}

const char *profile_get(const struct aws_profile *profile, const char *setting)
{
    const char *found = NULL;
    for (size_t at = 0; at < profile->settings.size;) {
        const char *name = profile->settings.data + at;
        const char *value = name + strlen(name) + 1;
        if (strcasecmp(name, setting) == 0 && value[0])
            found = value; /* the last one wins, and so the credentials file */
        at += strlen(name) + strlen(value) + 2;
    }
    return found;
}

void profile_free(struct aws_profile *profile)
{
    buffer_free(&profile->settings);
}
