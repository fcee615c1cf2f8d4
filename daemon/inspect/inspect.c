#include "daemon/inspect/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "daemon/base/machine.h"
#include "daemon/inspect/arguments.h"
#include "daemon/inspect/pass.h"
#include "daemon/inspect/report.h"
#include "daemon/settings/known.h"
#include "daemon/source/source.h"
#include "daemon/source/url.h"

enum { EXIT_USAGE = 2, COPY_SIZE = 64 << 10 };

static atomic_bool interrupted;

static void interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = true;
}

/* So that the temporary files are removed. A second signal ends the process at once. */
static void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int complain(const struct error *err)
{
    bool usage = err->code == ERROR_BAD_CONFIG;
    fprintf(stderr, "lookupd inspect: %s\n%s", err->message,
            usage ? "Try 'lookupd inspect --help'.\n" : "");
    return usage ? EXIT_USAGE : EXIT_FAILURE;
}

static bool print(struct text text, struct error *err)
{
    return (fwrite(text.data, 1, text.size, stdout) == text.size && fflush(stdout) == 0) ||
           error_set(err, ERROR_DISK, "cannot write: %s", strerror(errno));
}

static bool is_stream(const char *source)
{
    struct stat status;
    return strcmp(source, "-") == 0 || strcmp(source, "/dev/stdin") == 0 ||
           (stat(source, &status) == 0 && S_ISFIFO(status.st_mode));
}

/* A source is read several times, which a pipe cannot be. */
static bool copy_stream(const char *source, const char *path, struct error *err)
{
    static char bytes[COPY_SIZE];
    int from = strcmp(source, "-") == 0 ? dup(STDIN_FILENO) : open(source, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ssize_t size = to < 0 ? -1 : 1;
    bool written = true;
    for (uint64_t offset = 0; written && size > 0 && !interrupted; offset += (uint64_t)size)
        if ((size = read(from, bytes, sizeof bytes)) > 0)
            written = file_write_at(to, (struct text){bytes, (size_t)size}, offset, err);
    if (written && size)
        error_format(err, ERROR_DISK, "cannot read %s: %s", source,
                     strerror(interrupted ? EINTR : errno));
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    return written && !size;
}

static json_t *inspect_definition(json_t *definition, struct error *err)
{
    char *working_folder = getcwd(NULL, 0);
    if (!working_folder) {
        error_format(err, ERROR_DISK, "cannot find the working folder: %s", strerror(errno));
        return NULL;
    }
    struct config config = {.settings = settings_defaults(),
                            .base = working_folder[1] ? working_folder : ""};
    struct inspection_request request = {&config.settings, definition, false, &interrupted};
    /* In a config, a relative path would start at the config file. */
    struct table_settings *given = pass_settings(&request, definition, true, err);
    if (given && given->source.url)
        json_object_set_new(definition, "source", json_string(given->source.url));
    json_t *findings = given ? inspection_run(&request, err) : NULL;
    table_settings_release(given);
    free(working_folder);
    return findings;
}

static json_t *inspect_stream(json_t *definition, const char *source, struct error *err)
{
    char *folder = scratch_folder_create(err);
    if (!folder)
        return NULL;
    char *path = path_join(folder, "input");
    json_t *copied = json_copy(definition);
    json_t *findings = NULL;
    if (json_object_set_new(copied, "source", json_string(path)) != 0)
        (void)error_no_memory(err);
    else if (copy_stream(source, path, err) && (findings = inspect_definition(copied, err)))
        json_object_set_new(json_object_get(findings, "settings"), "source", json_string("FILE"));
    directory_remove(folder, &(struct error){0});
    json_decref(copied);
    free(path);
    free(folder);
    return findings;
}

static bool print_findings(const json_t *findings, bool as_json, struct text name,
                           struct error *err)
{
    struct buffer out = {0};
    char *json = as_json ? json_dumps(findings, JSON_INDENT(2)) : NULL;
    if (json)
        buffer_printf(&out, "%s\n", json);
    else if (!as_json)
        inspection_report(findings, name, &out);
    bool printed =
        ((out.size && !out.failed) || error_no_memory(err)) && print(buffer_text(&out), err);
    buffer_free(&out);
    free(json);
    return printed;
}

static int inspect(const struct inspect_arguments *arguments)
{
    struct error err;
    json_t *given = json_incref(json_object_get(arguments->definition, "source"));
    const char *source = json_string_value(given);
    bool streams = source && is_stream(source);
    json_t *findings = streams ? inspect_stream(arguments->definition, source, &err)
                               : inspect_definition(arguments->definition, &err);
    const json_t *problem = json_object_get(findings, "error");
    bool done = findings;
    /* Of a source that could not be read to its end, a report would tell only half. */
    if (done && !arguments->as_json && json_is_false(json_object_get(findings, "complete")))
        done = error_set(&err, ERROR_BAD_DATA, "%s",
                         json_string_value(json_object_get(problem, "message")));
    const char *located =
        json_string_value(json_object_get(json_object_get(findings, "settings"), "source"));
    struct text name = located && !streams ? url_table_name(located) : TEXT("");
    done = done &&
           print_findings(findings, arguments->as_json, name.size ? name : TEXT("table"), &err);
    int status = !done ? complain(&err) : json_is_null(problem) ? EXIT_SUCCESS : EXIT_FAILURE;
    json_decref(findings);
    json_decref(given);
    return status;
}

int inspect_main(int argc, char **argv)
{
    struct inspect_arguments arguments;
    struct error err;
    int status;
    memory_set_limit(machine_memory_allowance());
    catch_interrupts();
    bool parsed = inspect_arguments_parse(&arguments, argc, argv, &err);
    if (parsed && arguments.wants_help) {
        status = print(text_of(inspect_help), &err) ? EXIT_SUCCESS : complain(&err);
    } else if (parsed && sources_start(&err)) {
        status = inspect(&arguments);
        sources_stop();
    } else {
        status = complain(&err);
    }
    json_decref(arguments.definition);
    return status;
}
