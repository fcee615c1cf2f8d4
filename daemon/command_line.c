#include "daemon/command_line.h"

#include <getopt.h>
#include <stdlib.h>

const char command_line_help[] =
    "Usage: lookupd --config FILE [OPTION]...\n"
    "       lookupd [--name NAME] [--key COLUMN] [--value COLUMN] [OPTION]... SOURCE\n"
    "       lookupd inspect [OPTION]... SOURCE\n"
    "\n"
    "Keeps lookup tables in step with their sources, and answers lookups over HTTP.\n"
    "\n"
    "Options, which override the config file:\n"
    "  -c, --config FILE        the tables and settings, in JSON\n"
    "      --listen ADDR        [tls:]HOST:PORT or unix:PATH; repeats (default 127.0.0.1:7070)\n"
    "      --state-dir DIR      for snapshots and history (default ~/.local/state/lookupd)\n"
    "      --threads N          event loops (default: one for each usable core)\n"
    "      --log-format FORMAT  text or json\n"
    "      --check              report every mistake in the config, and exit\n"
    "      --load               with --check: also load each table on trial, touching no state\n"
    "  -h, --help               show this and exit\n"
    "      --version            show the release and exit\n"
    "\n"
    "One table, without a config file. SOURCE is a file, a folder or a URL such as s3://...:\n"
    "      --name NAME          the table's name (default: the file's, without its extension)\n"
    "      --key COLUMN         the key column; repeat it for a composite key\n"
    "      --value COLUMN       the column that a lookup returns (default: the whole row)\n"
    "\n"
    "Examples:\n"
    "  lookupd inspect skus.csv\n"
    "  lookupd --key sku --value name skus.csv\n"
    "  curl http://127.0.0.1:7070/v1/lookup/skus/0001\n"
    "  lookupd --key advertiser_id --value advertiser_name s3://bucket/adv_mapping.json\n"
    "  lookupd --config /etc/lookupd/lookupd.json --check\n"
    "\n"
    "SIGHUP reloads the config. SIGTERM finishes the requests in progress and exits.\n"
    "Exit status: 0 done, 1 failed, 2 wrong usage or config. See lookupd(8), lookupd.json(5).\n";

enum option_code {
    OPTION_OPERAND = 1,
    OPTION_CONFIG = 'c',
    OPTION_HELP = 'h',
    OPTION_LISTEN = 256,
    OPTION_STATE_DIR,
    OPTION_THREADS,
    OPTION_LOG_FORMAT,
    OPTION_CHECK,
    OPTION_LOAD,
    OPTION_VERSION,
    OPTION_NAME,
    OPTION_KEY,
    OPTION_VALUE,
};

static const struct option options[] = {
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"listen", required_argument, NULL, OPTION_LISTEN},
    {"state-dir", required_argument, NULL, OPTION_STATE_DIR},
    {"threads", required_argument, NULL, OPTION_THREADS},
    {"log-format", required_argument, NULL, OPTION_LOG_FORMAT},
    {"check", no_argument, NULL, OPTION_CHECK},
    {"load", no_argument, NULL, OPTION_LOAD},
    {"help", no_argument, NULL, OPTION_HELP},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"name", required_argument, NULL, OPTION_NAME},
    {"key", required_argument, NULL, OPTION_KEY},
    {"value", required_argument, NULL, OPTION_VALUE},
    {0},
};

#define WRONG_USAGE(err, ...) error_set(err, ERROR_BAD_CONFIG, __VA_ARGS__)

static bool append(struct name_list *list, const char *name, struct error *err)
{
    const char **names = realloc((void *)list->names, (list->count + 1) * sizeof *names);
    if (!names)
        return error_no_memory(err);
    names[list->count++] = name;
    list->names = names;
    return true;
}

static bool set_once(const char **slot, const char *what, const char *text, struct error *err)
{
    if (*slot)
        return WRONG_USAGE(err, "%s may be given only once", what);
    *slot = text;
    return true;
}

/* `typed` is the argument that the option came in. */
static bool take(struct command_line *line, int code, const char *typed, struct error *err)
{
    struct invocation *invocation = &line->invocation;
    switch (code) {
    case OPTION_OPERAND:
        return set_once(&invocation->source, "SOURCE", optarg, err);
    case OPTION_CONFIG:
        return set_once(&invocation->config_path, "--config", optarg, err);
    case OPTION_NAME:
        return set_once(&invocation->name, "--name", optarg, err);
    case OPTION_VALUE:
        return set_once(&invocation->value, "--value", optarg, err);
    case OPTION_LISTEN:
        return append(&invocation->listen, optarg, err);
    case OPTION_KEY:
        return append(&invocation->key, optarg, err);
    case OPTION_STATE_DIR:
        invocation->state_dir = optarg;
        return true;
    case OPTION_THREADS:
        invocation->threads = optarg;
        return true;
    case OPTION_LOG_FORMAT:
        invocation->log_format = optarg;
        return true;
    case OPTION_CHECK:
        line->command = COMMAND_CHECK;
        return true;
    case OPTION_LOAD:
        line->loads = true;
        return true;
    case ':':
        return WRONG_USAGE(err, "%s needs a value", typed);
    default:
        return WRONG_USAGE(err, "unknown option %s", QUOTED(text_of(typed)));
    }
}

static bool check_combination(const struct invocation *invocation, struct error *err)
{
    if (invocation->config_path && invocation->source)
        return WRONG_USAGE(err, "give either --config FILE or a SOURCE, not both");
    if (!invocation->source && (invocation->name || invocation->key.count || invocation->value))
        return WRONG_USAGE(err, "--name, --key and --value go with a SOURCE; a config file has "
                                "them in each table");
    if (!invocation->config_path && !invocation->source)
        return WRONG_USAGE(err, "nothing to serve: give --config FILE or a SOURCE");
    return true;
}

bool command_line_parse(struct command_line *line, int argc, char **argv, struct error *err)
{
    *line = (struct command_line){.command = COMMAND_SERVE};
    for (int at = optind, code; (code = getopt_long(argc, argv, "-:c:h", options, NULL)) != -1;
         at = optind) {
        if (code == OPTION_HELP || code == OPTION_VERSION) {
            line->command = code == OPTION_HELP ? COMMAND_HELP : COMMAND_VERSION;
            return true;
        }
        if (!take(line, code, argv[at], err))
            return false;
    }
    for (int after_dashes = optind; after_dashes < argc; after_dashes++)
        if (!set_once(&line->invocation.source, "SOURCE", argv[after_dashes], err))
            return false;
    if (line->loads && line->command != COMMAND_CHECK)
        return WRONG_USAGE(err, "--load goes with --check");
    return check_combination(&line->invocation, err);
}

void command_line_free(struct command_line *line)
{
    free((void *)line->invocation.listen.names);
    free((void *)line->invocation.key.names);
}
