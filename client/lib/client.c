/* Opening and closing a client. */
#include "client/lib/client.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "proto/release.h"
#include "proto/token_lines.h"

enum { TIMEOUT_MS = 30000, RETRY_MS = 10000, BATCH_KEYS = 10000, TOKEN_SIZE = 8192 };

static enum lookup_status add_header(struct lookup_client *client, const char *line)
{
    struct curl_slist *headers = line ? curl_slist_append(client->headers, line) : NULL;
    if (!headers)
        return client_no_memory(client);
    client->headers = headers;
    return LOOKUP_OK;
}

static enum lookup_status use_token(struct lookup_client *client, struct text token)
{
    token = text_without_bom(token);
    while (token.size && strchr("\r\n\t ", token.data[token.size - 1]))
        token.size--;
    token = text_trim(token);
    bool one_line = token.size > 0;
    for (size_t i = 0; i < token.size; i++)
        one_line &= (unsigned char)token.data[i] >= ' ';
    if (!one_line)
        return client_fail(client, LOOKUP_BAD_REQUEST, "the token must be one line of text");

    struct buffer line = {0};
    buffer_append_string(&line, "Authorization: Bearer ");
    buffer_append_text(&line, token);
    buffer_append_text(&client->identity, buffer_text(&line));
    enum lookup_status status = add_header(client, buffer_string(&line));
    buffer_free(&line);
    return status;
}

static enum lookup_status use_token_file(struct lookup_client *client, const char *path)
{
    char token[TOKEN_SIZE];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(token, 1, sizeof token, file) : 0;
    int cause = !file || ferror(file) ? errno : size == sizeof token ? EFBIG : 0;
    if (file)
        (void)fclose(file);
    if (cause)
        return client_fail(client, LOOKUP_BAD_REQUEST, "cannot read the token file %s: %s", path,
                           strerror(cause));
    /* The daemon's own file will do, which holds several during a rotation. */
    struct text contents = {token, size}, rest = contents, first;
    return use_token(client, token_lines_next(contents, &rest, &first) ? first : TEXT(""));
}

static bool is_loopback(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    struct in_addr address;
    bool is_loopback = parsed && !curl_url_set(parsed, CURLUPART_URL, url, CURLU_GUESS_SCHEME) &&
                       !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
                       (!strcasecmp(host, "localhost") || !strcmp(host, "[::1]") ||
                        (inet_pton(AF_INET, host, &address) == 1 &&
                         ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET));
    curl_free(host);
    curl_url_cleanup(parsed);
    return is_loopback;
}

static enum lookup_status choose_transport(struct lookup_client *client)
{
    const char *transport = getenv("LOOKUP_TRANSPORT");
    if (transport && *transport && strcasecmp(transport, "http") != 0)
        return client_fail(client, LOOKUP_BAD_REQUEST,
                           "LOOKUP_TRANSPORT is %s; set it to http, or leave it unset",
                           QUOTED(text_of(transport)));
    client->is_remote = !is_loopback(client->base.data);
    client->may_share = !(transport && *transport) && !client->is_remote;
    return LOOKUP_OK;
}

static enum lookup_status use_url(struct lookup_client *client, const char *url)
{
    struct text address = text_of(url);
    if (text_starts_with(address, "unix:")) {
        buffer_append_string(&client->base, "http://localhost");
        if (curl_easy_setopt(client->easy, CURLOPT_UNIX_SOCKET_PATH, url + strlen("unix:")))
            return client_no_memory(client);
    } else {
        /* The message does not quote the URL, because these parts of it may hold secrets. */
        if (strpbrk(url, "@?#"))
            return client_fail(client, LOOKUP_BAD_REQUEST,
                               "the daemon's URL takes no user, password or query: give a token");
        while (text_ends_with(address, "/"))
            address.size--;
        buffer_append_text(&client->base, address);
    }
    buffer_append_text(&client->name, address);
    if (!buffer_string(&client->base) || !buffer_string(&client->name))
        return client_no_memory(client);
    buffer_append(&client->identity, client->name.data, client->name.size + 1);
    return choose_transport(client);
}

static enum lookup_status configure(struct lookup_client *client,
                                    const struct lookup_options *options)
{
    CURL *easy = client->easy;
    if (!easy || !client->multi || curl_easy_setopt(easy, CURLOPT_PROXY, "") ||
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L) ||
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, 128L << 10) ||
        curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->curl_error) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "liblookup/" LOOKUPD_RELEASE) ||
        add_header(client, "Expect:") || add_header(client, "Content-Type: application/json"))
        return client_no_memory(client);

    enum lookup_status status =
        use_url(client, options->url && *options->url ? options->url : LOOKUP_DEFAULT_URL);
    if (!status && options->token_file && *options->token_file)
        status = use_token_file(client, options->token_file);
    else if (!status && options->token && *options->token)
        status = use_token(client, text_of(options->token));
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, client->headers);
    return status;
}

static enum lookup_status choose_miss_mark(struct lookup_client *client)
{
    uint64_t mark;
    if (getentropy(&mark, sizeof mark))
        return client_fail(client, LOOKUP_UNAVAILABLE, "no random bytes: %s", strerror(errno));
    (void)snprintf(client->miss_mark, sizeof client->miss_mark, "%016" PRIx64, mark);
    return LOOKUP_OK;
}

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct lookup_client *lookup_open(const struct lookup_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const struct lookup_options defaults;
    pthread_once(&once, start_curl);
    options = options ? options : &defaults;

    struct lookup_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->options = (struct lookup_options){
        .timeout_ms = options->timeout_ms ? options->timeout_ms : TIMEOUT_MS,
        .retry_ms = options->retry_ms ? options->retry_ms : RETRY_MS,
        .cancelled = options->cancelled,
        .context = options->context,
    };
    client->batch_keys = BATCH_KEYS;
    client->process = getpid();
    client->multi = curl_multi_init();
    client->easy = curl_easy_init();
    client->unusable = configure(client, options);
    if (!client->unusable)
        client->unusable = choose_miss_mark(client);
    return client;
}

bool client_is_inherited(const struct lookup_client *client)
{
    return client->process != getpid();
}

/* Closing the parent's connections would end its TLS sessions, so a child only keeps them in reach.
 */
static void leave_to_parent(void *handle)
{
    struct inherited_handle {
        struct inherited_handle *next;
        void *handle;
    };
    static _Atomic(struct inherited_handle *) handles;
    struct inherited_handle *entry = malloc(sizeof *entry);
    if (entry)
        *entry = (struct inherited_handle){atomic_exchange(&handles, entry), handle};
}

bool client_own_connection(struct lookup_client *client)
{
    if (!client_is_inherited(client))
        return true;
    CURLM *own = curl_multi_init();
    if (!own)
        return false;
    leave_to_parent(client->multi);
    client->multi = own;
    client->process = getpid();
    return true;
}

struct lookup_client *client_copy(const struct lookup_client *client)
{
    struct lookup_client *copy = calloc(1, sizeof *copy);
    if (!copy)
        return NULL;
    copy->options = client->options;
    copy->has_answered = client->has_answered;
    copy->is_remote = client->is_remote;
    copy->process = getpid();
    copy->multi = curl_multi_init();
    copy->easy = curl_easy_duphandle(client->easy);
    buffer_append_text(&copy->base, buffer_text(&client->base));
    buffer_append_text(&copy->name, buffer_text(&client->name));
    if (copy->multi && copy->easy && buffer_string(&copy->base) && buffer_string(&copy->name) &&
        !curl_easy_setopt(copy->easy, CURLOPT_ERRORBUFFER, copy->curl_error))
        return copy;
    lookup_close(copy);
    return NULL;
}

static enum lookup_status use_file(struct lookup_client *client, CURLoption option,
                                   const char *what, const char *path)
{
    if (!path || !*path)
        return LOOKUP_OK;
    if (access(path, R_OK) != 0)
        return client_fail(client, LOOKUP_BAD_REQUEST, "cannot read the %s file %s: %s", what, path,
                           strerror(errno));
    buffer_printf(&client->identity, "\n%s %s", what, path);
    /* libcurl would trust the system's folder of certificates beside the file. */
    if (option == CURLOPT_CAINFO)
        curl_easy_setopt(client->easy, CURLOPT_CAPATH, NULL);
    return curl_easy_setopt(client->easy, option, path) ? client_no_memory(client) : LOOKUP_OK;
}

enum lookup_status lookup_use_tls(struct lookup_client *client, const struct lookup_tls *tls)
{
    enum lookup_status status = client_check(client);
    if (status)
        return status;
    status = use_file(client, CURLOPT_CAINFO, "CA", tls->ca_file);
    if (!status)
        status = use_file(client, CURLOPT_SSLCERT, "certificate", tls->certificate_file);
    if (!status)
        status = use_file(client, CURLOPT_SSLKEY, "key", tls->key_file);
    client->unusable = status;
    return status;
}

void lookup_close(struct lookup_client *client)
{
    if (!client)
        return;
    scan_end(client);
    views_leave(&client->user);
    if (client_is_inherited(client)) {
        leave_to_parent(client->easy);
        leave_to_parent(client->multi);
    } else {
        curl_easy_cleanup(client->easy);
        curl_multi_cleanup(client->multi);
    }
    query_free(&client->local);
    buffer_free(&client->identity);
    curl_slist_free_all(client->headers);
    buffer_free(&client->base);
    buffer_free(&client->name);
    buffer_free(&client->url);
    buffer_free(&client->target);
    buffer_free(&client->body);
    buffer_free(&client->response);
    buffer_free(&client->answers);
    buffer_free(&client->texts);
    buffer_free(&client->spare);
    buffer_free(&client->gathered);
    buffer_free(&client->spans);
    buffer_free(&client->firsts);
    cells_free(&client->cells[0]);
    cells_free(&client->cells[1]);
    description_free(&client->described);
    free(client);
}

const char *lookup_error(const struct lookup_client *client)
{
    return client ? client->error.message : "out of memory";
}

const char *lookup_version(const struct lookup_client *client)
{
    return client ? client->version : "";
}

bool lookup_is_local(const struct lookup_client *client)
{
    return client && client->is_local;
}
