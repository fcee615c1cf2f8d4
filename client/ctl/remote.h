/* Talking to a daemon on a verb's behalf. What fails is reported here. */
#pragma once

#include <jansson.h>

#include "client/ctl/verb.h"
#include "client/lookup.h"

struct ctl_remote {
    struct lookup_client *client;
    const char *url;
    struct buffer target; /* of the next request */
};

/* How many daemons the command line names: at least 1. */
size_t remote_count(const struct verb_call *call);

/* Opens the daemon of that index. `defaults` may be NULL. Returns an exit status. */
int remote_open(struct ctl_remote *remote, const struct verb_call *call, size_t index,
                const struct lookup_options *defaults);
void remote_close(struct ctl_remote *remote);

/* Opens the one daemon, and calls the verb's `run_on_daemon`. */
int remote_run(const struct verb_call *call);

/* Reports the client's last error, and returns the exit status of a failure. */
int remote_failed(const struct ctl_remote *remote);

/* Sets the next request's path: /v1/tables/TABLE and `route`, or /v1/tables for a NULL `table`. */
void remote_aim(struct ctl_remote *remote, const char *table, const char *route);

/* Adds a query option, unless `value` is NULL. */
void remote_add(struct ctl_remote *remote, const char *name, const char *value);

/* Reports an answer of the wrong form, and returns the exit status of a failure. */
int remote_refuse_answer(const struct ctl_remote *remote);

/* The answer as it came, which lasts until the next request. `body` may be NULL. */
bool remote_text(struct ctl_remote *remote, const char *method, const json_t *body,
                 struct text *text);

/* The answer, which is an object, or NULL. `body` may be NULL. */
json_t *remote_json(struct ctl_remote *remote, const char *method, const json_t *body);

/* Prints the answer as it is under --json, else its `member` by `print`. Returns an exit status. */
int remote_list(struct ctl_remote *remote, const struct verb_call *call, const char *member,
                void (*print)(const json_t *list));

/* Streams the answer to the request's sink. Returns an exit status. */
int remote_stream(struct ctl_remote *remote, struct lookup_request request, const json_t *body);

/* Streams the answer to standard output. Returns an exit status. */
int remote_print(struct ctl_remote *remote, const char *method, const json_t *body);

/* Fills in the table, --column, --version and --as-of, and pins it. Returns an exit status. */
int remote_pin(struct ctl_remote *remote, const struct verb_call *call, struct lookup_query *query);

/* An object's member if it is a string, else `otherwise`. */
const char *member_string(const json_t *object, const char *name, const char *otherwise);

/* Appends the document and a line end to standard output. */
void print_json(const json_t *document);

/* clang-format off */
#define OPTION_COLUMN {"column", "COLUMN", .help = "this column, instead of the table's value"}
#define OPTION_VERSION {"version", "VERSION", .help = "this version, instead of the serving one"}
#define OPTION_AS_OF {"as-of", "TIME", .help = "the version that was served at this time (RFC 3339)"}
#define OPTION_DEFAULT {"default", "TEXT", .help = "the text to use for a miss"}
#define OPTION_KEEP_MISSING {"keep-missing", .help = "use the key itself for a miss"}
#define OPTION_JSON {"json", .help = "print JSON"}
/* clang-format on */
