/* Turns the command line into the config that says the same, so that one reader checks both. */
#include <stdlib.h>

#include "daemon/settings/document.h"
#include "daemon/source/url.h"

static bool set_text(json_t *object, const char *name, const char *text)
{
    return !text || json_object_set_new(object, name, json_string_nocheck(text)) == 0;
}

/* Each of `lists` may hold several names, with commas between. */
static bool set_names(json_t *object, const char *name, struct name_list lists)
{
    if (!lists.count)
        return true;
    if (json_object_set_new(object, name, json_array()) != 0)
        return false;
    for (size_t i = 0; i < lists.count; i++) {
        struct text rest = text_of(lists.names[i]);
        for (struct text piece; text_split(&rest, ',', &piece);)
            if (json_array_append_new(json_object_get(object, name),
                                      json_stringn_nocheck(piece.data, piece.size)) != 0)
                return false;
    }
    return true;
}

/* What is no number stays text, for the field to refuse. */
static bool set_number(json_t *object, const char *name, const char *text)
{
    if (!text || !*text || text[strspn(text, "0123456789")])
        return set_text(object, name, text);
    return json_object_set_new(object, name, json_integer(strtoll(text, NULL, 10))) == 0;
}

static json_t *add_object(json_t *parent, struct text name)
{
    json_t *child = json_object();
    return json_object_setn_new_nocheck(parent, name.data, name.size, child) == 0 ? child : NULL;
}

static bool set_table(json_t *config, const struct invocation *invocation)
{
    if (!invocation->source)
        return true;
    struct text name =
        invocation->name ? text_of(invocation->name) : url_table_name(invocation->source);
    json_t *table = add_object(add_object(config, TEXT("tables")), name);
    return set_text(table, "source", invocation->source) &&
           set_names(table, "key", invocation->key) && set_text(table, "value", invocation->value);
}

json_t *invocation_as_config(const struct invocation *invocation, struct error *err)
{
    json_t *config = json_object();
    if (config && set_names(config, "listen", invocation->listen) &&
        set_text(config, "state_dir", invocation->state_dir) &&
        set_number(config, "threads", invocation->threads) &&
        set_text(config, "log_format", invocation->log_format) && set_table(config, invocation))
        return config;
    json_decref(config);
    (void)error_no_memory(err);
    return NULL;
}
