#include "client/ctl/druid.h"

#include <stdarg.h>
#include <stdio.h>

#include "client/ctl/output.h"

bool druid_lacks(struct druid_lookup *lookup, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    complain("lookup %s: %s", QUOTED(text_of(lookup->name)), message);
    lookup->incomplete = true;
    return false;
}

const char *druid_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text && *text ? text : NULL;
}

void druid_set(struct druid_lookup *lookup, const char *setting, json_t *value)
{
    if (json_object_set_new(lookup->table, setting, value) != 0)
        druid_lacks(lookup, "cannot write `%s`", setting);
}

void druid_set_text(struct druid_lookup *lookup, const char *setting, struct buffer *text)
{
    druid_set(lookup, setting, json_string(buffer_string(text)));
    buffer_free(text);
}

/* Druid's values are all text. */
static bool convert_map(struct druid_lookup *lookup, const json_t *holder)
{
    json_t *pairs = json_object_get(holder, "map");
    if (!json_is_object(pairs))
        return druid_lacks(lookup, "left out: it has no `map`");
    druid_set(lookup, "map", json_incref(pairs));
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(pairs, next, key, value)
    {
        if (json_is_real(value))
            druid_lacks(lookup, "the number under %s may be spelled another way; put it in quotes",
                        QUOTED(text_of(key)));
        if (json_is_null(value))
            json_object_del(pairs, key);
        else if (!json_is_string(value))
            druid_set(lookup, "values_as_text", json_true());
    }
    if (!json_object_size(pairs))
        druid_set(lookup, "min_rows", json_integer(0));
    return true;
}

/* An absent or zero period loads once. */
static void convert_period(struct druid_lookup *lookup, const json_t *period)
{
    if (json_integer_value(period) > 0)
        druid_set(lookup, "poll",
                  json_sprintf("%" JSON_INTEGER_FORMAT "ms", json_integer_value(period)));
    else if (json_is_string(period) && strpbrk(json_string_value(period), "123456789"))
        druid_set(lookup, "poll", json_copy((json_t *)period));
    else
        druid_set(lookup, "poll", json_string("never"));
}

static bool has_type(const json_t *object, const char *type)
{
    const char *found = druid_text(object, "type");
    return found && strcmp(found, type) == 0;
}

static bool refuse_type(struct druid_lookup *lookup, const char *what, const json_t *object)
{
    const char *type = druid_text(object, "type");
    return druid_lacks(lookup, "left out: nothing here matches the %s type %s", what,
                       QUOTED(text_of(type ? type : "")));
}

static bool convert_namespace(struct druid_lookup *lookup, const json_t *factory)
{
    const json_t *namespace = json_object_get(factory, "extractionNamespace");
    if (has_type(namespace, "staticMap"))
        return convert_map(lookup, namespace);
    if (!has_type(namespace, "uri") && !has_type(namespace, "jdbc"))
        return refuse_type(lookup, "namespace", namespace);
    if (!(has_type(namespace, "uri") ? druid_convert_uri : druid_convert_jdbc)(lookup, namespace))
        return false;
    druid_set(lookup, "on_duplicate", json_string("last"));
    convert_period(lookup, json_object_get(namespace, "pollPeriod"));
    return true;
}

bool druid_convert(struct druid_lookup *lookup, const json_t *factory)
{
    static const struct {
        const char *type;
        bool (*convert)(struct druid_lookup *, const json_t *);
    } factories[] = {
        {"map", convert_map},
        {"cachedNamespace", convert_namespace},
        {"kafka", druid_convert_kafka},
    };
    for (size_t i = 0; i < COUNT_OF(factories); i++) {
        if (!has_type(factory, factories[i].type))
            continue;
        if (!factories[i].convert(lookup, factory))
            return false;
        /* Druid never checks `injective`, so `unique_values` could refuse data that Druid
         * serves. */
        if (json_is_true(json_object_get(factory, "injective")) ||
            json_is_true(json_object_get(factory, "isOneToOne")))
            druid_set(lookup, "reverse", json_true());
        return true;
    }
    return refuse_type(lookup, "lookup", factory);
}
