/* Keys from the machine itself: the container endpoint (ECS, EKS) and EC2's IMDSv2. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <strings.h>

#include "daemon/base/files.h"
#include "daemon/source/aws/profile.h"
#include "daemon/source/aws/providers.h"

#define ROLES_PATH "/latest/meta-data/iam/security-credentials/"

/* Outside EC2 nothing answers, and short timeouts let the error say so soon. */
enum { CONNECT_TIMEOUT_MS = 1000, STALL_TIMEOUT_MS = 3000 };

struct metadata_request {
    struct remote remote;
    const char *method;
    const char *base;
    const char *path;
    struct string_pair header; /* none if its value is NULL */
};

static bool prepare(struct download *download, struct web_request *request, struct error *err)
{
    const struct metadata_request *query = (struct metadata_request *)download->remote;
    struct text base = text_of(query->base);
    base.size -= query->path[0] == '/' && text_ends_with(base, "/");
    buffer_append_text(&request->url, base);
    buffer_append_string(&request->url, query->path);
    request->method = query->method;
    if (query->method)
        web_request_add_header(request, "Content-Length", "0");
    if (!query->header.value)
        return true;
    web_request_add_header(request, query->header.name, query->header.value);
    return web_header_check(query->header.name, query->header.value, err);
}

static enum reply_verdict judge(struct download *download, struct error *err)
{
    long status = download->transfer.status;
    error_format(err, ERROR_SOURCE_FORBIDDEN, "it answered HTTP %ld", status);
    return status_is_transient(status) ? VERDICT_RETRY : VERDICT_FAIL;
}

/* The answer, to be freed. */
static char *ask(const struct aws_config *config, struct metadata_request query, struct error *err)
{
    query.remote.prepare = prepare;
    query.remote.judge = judge;
    query.remote.route = (struct web_route){CONNECT_TIMEOUT_MS, STALL_TIMEOUT_MS,
                                            config->route.ca_file, .direct = true};
    struct download download = {.remote = &query.remote};
    char *answer = NULL;
    if (download_run(&download, config->cancelled, err) &&
        !(answer = buffer_detach(&download.reply)))
        (void)error_no_memory(err);
    download_free(&download);
    return answer;
}

static bool ask_for_keys(const struct aws_config *config, struct metadata_request query,
                         struct aws_keys *keys, struct error *err)
{
    char *answer = ask(config, query, err);
    bool ok = answer && keys_from_json(keys, text_of(answer), err);
    free(answer);
    return ok;
}

static bool is_on_this_machine(const char *host)
{
    static const char *const names[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(host, names[i]) == 0)
            return true;
    }
    struct in_addr address;
    return inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

/* The token and the keys must not cross a network in the clear. */
static bool check_full_uri(const char *uri, struct error *err)
{
    CURLU *url = curl_url();
    char *host = NULL;
    bool safe = text_starts_with(text_of(uri), "https://") ||
                (url && !curl_url_set(url, CURLUPART_URL, uri, 0) &&
                 !curl_url_get(url, CURLUPART_HOST, &host, 0) && is_on_this_machine(host));
    curl_free(host);
    curl_url_cleanup(url);
    return safe || error_set(err, ERROR_SOURCE_FORBIDDEN,
                             "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, loopback, or the "
                             "address of the ECS or EKS agent");
}

bool container_is_configured(void)
{
    return aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

bool container_get_keys(const struct aws_config *config, struct aws_keys *keys, struct error *err)
{
    const char *relative = aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *token_file = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (!relative && !full)
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI and _FULL_URI are both unset");
    char *token = token_file ? file_read_secret(token_file, err) : NULL;
    struct metadata_request query = {
        .base = relative ? "http://169.254.170.2/" : full,
        .path = relative ? relative : "",
        .header = {"Authorization",
                   token_file ? token : aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")},
    };
    bool ok = (token || !token_file) && (relative || check_full_uri(full, err)) &&
              ask_for_keys(config, query, keys, err);
    free(token);
    return ok || error_wrap(err, "the container's credentials endpoint");
}

static bool ask_instance(const struct aws_config *config, const char *base, const char *token,
                         struct aws_keys *keys, struct error *err)
{
    struct metadata_request query = {
        .base = base, .path = ROLES_PATH, .header = {"X-aws-ec2-metadata-token", token}};
    char *role = ask(config, query, err);
    if (!role)
        return error_wrap(err, "the instance seems to have no role");
    struct buffer path = {0};
    buffer_printf(&path, ROLES_PATH "%.*s", (int)strcspn(role, "\r\n"), role);
    query.path = buffer_string(&path);
    bool ok = query.path ? ask_for_keys(config, query, keys, err) : error_no_memory(err);
    buffer_free(&path);
    free(role);
    return ok;
}

bool instance_get_keys(const struct aws_config *config, struct aws_keys *keys, struct error *err)
{
    const char *disabled = aws_variable("AWS_EC2_METADATA_DISABLED");
    if (disabled && strcasecmp(disabled, "true") == 0)
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "EC2 instance metadata is disabled");
    if (!config->metadata_endpoint)
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE must be IPv4 or IPv6");
    struct metadata_request query = {.remote.no_retries = true,
                                     .method = "PUT",
                                     .base = config->metadata_endpoint,
                                     .path = "/latest/api/token",
                                     .header = {"X-aws-ec2-metadata-token-ttl-seconds", "60"}};
    char *token = ask(config, query, err);
    bool ok = token && ask_instance(config, query.base, token, keys, err);
    free(token);
    return ok || error_wrap(err, "EC2 instance metadata");
}
