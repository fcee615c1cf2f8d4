#include "daemon/source/aws/keys.h"

#include <jansson.h>
#include <stdlib.h>

#include "proto/timestamp.h"

/* Keys pasted into a file or a variable often bring a line end along. */
static char *copy_trimmed(const char *text)
{
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    size_t size = strlen(text);
    while (size > 0 && strchr(space, text[size - 1]))
        size--;
    return strndup(text, size);
}

static bool fill(struct aws_keys *keys, const char *id, const char *secret, const char *token,
                 const char *expiry, struct error *err)
{
    if (!id || !id[0] || !secret || !secret[0])
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "the %s is missing",
                         id && id[0] ? "secret access key" : "access key id");
    if (expiry && !timestamp_parse(text_of(expiry), &keys->expires_at))
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "Expiration is no RFC 3339 time");
    bool has_token = token && token[0];
    keys->id = copy_trimmed(id);
    keys->secret = copy_trimmed(secret);
    keys->token = has_token ? copy_trimmed(token) : NULL;
    if (!keys->id || !keys->secret || (has_token && !keys->token))
        return error_no_memory(err);
    if (strpbrk(keys->id, "\r\n") || (has_token && strpbrk(keys->token, "\r\n")))
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "a key or token holds a line break");
    return true;
}

bool keys_set(struct aws_keys *keys, const char *id, const char *secret, const char *token,
              const char *expiry, struct error *err)
{
    if (fill(keys, id, secret, token, expiry, err))
        return true;
    keys_free(keys);
    return false;
}

static const char *member(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

bool keys_from_json(struct aws_keys *keys, struct text json, struct error *err)
{
    /* jansson's own message would quote the text, which holds secrets. */
    json_t *object = json_loadb(json.data, json.size, 0, NULL);
    if (!object)
        return error_set(err, ERROR_SOURCE_FORBIDDEN, "its answer is not JSON");
    const char *token = member(object, "SessionToken");
    bool ok = keys_set(keys, member(object, "AccessKeyId"), member(object, "SecretAccessKey"),
                       token ? token : member(object, "Token"), member(object, "Expiration"), err);
    json_decref(object);
    return ok;
}

bool keys_appear_in(const struct aws_keys *keys, const char *text)
{
    return (keys->secret && strstr(text, keys->secret)) ||
           (keys->token && strstr(text, keys->token));
}

void keys_free(struct aws_keys *keys)
{
    free(keys->id);
    free(keys->secret);
    free(keys->token);
    *keys = (struct aws_keys){0};
}
