/* Temporary keys for a role, from the Security Token Service. */
#include <stdlib.h>

#include "daemon/base/files.h"
#include "daemon/source/aws/providers.h"
#include "daemon/source/aws/sigv4.h"
#include "daemon/source/aws/xml.h"

struct sts_request {
    struct remote remote;
    struct aws_call call;
    struct aws_keys secrets; /* borrowed: what the request holds */
    const char *advice;
};

static bool prepare(struct download *download, struct web_request *request, struct error *err)
{
    (void)err;
    aws_call_write(&((struct sts_request *)download->remote)->call, request);
    return true;
}

static enum reply_verdict judge(struct download *download, struct error *err)
{
    const struct sts_request *sts = (struct sts_request *)download->remote;
    struct aws_refusal refusal = aws_refusal_of(download, &sts->secrets);
    if (status_is_transient(download->transfer.status) || strcmp(refusal.code, "Throttling") == 0 ||
        strcmp(refusal.code, "IDPCommunicationError") == 0) {
        error_format(err, ERROR_SOURCE_UNAVAILABLE, "STS answered %s", refusal.summary);
        return VERDICT_RETRY;
    }
    error_format(err, ERROR_SOURCE_FORBIDDEN, "STS refused (%s); %s", refusal.summary, sts->advice);
    return VERDICT_FAIL;
}

static bool read_keys(struct text reply, struct aws_keys *keys, struct error *err)
{
    char *id = xml_find(reply, "AccessKeyId");
    char *secret = xml_find(reply, "SecretAccessKey");
    char *token = xml_find(reply, "SessionToken");
    char *expiry = xml_find(reply, "Expiration");
    bool ok = token && expiry
                  ? keys_set(keys, id, secret, token, expiry, err)
                  : error_set(err, ERROR_SOURCE_UNAVAILABLE, "STS's reply holds no credentials");
    free(id);
    free(secret);
    free(token);
    free(expiry);
    return ok;
}

bool sts_assume_role(const struct aws_config *config, const struct aws_role *role,
                     const struct aws_keys *caller, char *web_token, struct aws_keys *keys,
                     struct error *err)
{
    struct string_pair parameters[] = {
        {"Action", caller ? "AssumeRole" : "AssumeRoleWithWebIdentity"},
        {"Version", "2011-06-15"},
        {"RoleArn", role->arn},
        {"RoleSessionName", role->session_name ? role->session_name : "lookupd"},
        {"ExternalId", caller ? role->external_id : NULL},
        {"DurationSeconds", role->duration_seconds},
        {"WebIdentityToken", web_token},
    };
    struct buffer form = {0};
    sigv4_append_query(&form, parameters, COUNT_OF(parameters));
    struct sts_request sts = {
        .remote = {prepare, judge, .route = config->route},
        .call = {.service = "sts",
                 .region = config->region,
                 .endpoint = config->sts_endpoint,
                 .path = "/",
                 .query = "",
                 .method = "POST",
                 .body = buffer_text(&form),
                 .keys = caller},
        .secrets = caller ? *caller : (struct aws_keys){.token = web_token},
        .advice = caller ? "the caller needs sts:AssumeRole, and the role's trust policy must name "
                           "the caller and agree with `external_id`"
                         : "the role's trust policy must allow sts:AssumeRoleWithWebIdentity for "
                           "this token",
    };
    struct download download = {.remote = &sts.remote};
    bool ok = (!form.failed || error_no_memory(err)) &&
              download_run(&download, config->cancelled, err) &&
              read_keys(buffer_text(&download.reply), keys, err);
    download_free(&download);
    buffer_free(&form);
    return ok || error_wrap(err, "cannot assume the role %s", role->arn);
}

bool sts_assume_role_with_token(const struct aws_config *config, const struct aws_role *role,
                                const char *token_file, struct aws_keys *keys, struct error *err)
{
    if (!role->arn)
        return error_set(err, ERROR_SOURCE_FORBIDDEN,
                         "a web identity token needs AWS_ROLE_ARN, or role_arn in its profile");
    char *token = file_read_secret(token_file, err);
    bool ok = token ? sts_assume_role(config, role, NULL, token, keys, err)
                    : error_wrap(err, "the web identity token");
    free(token);
    return ok;
}
