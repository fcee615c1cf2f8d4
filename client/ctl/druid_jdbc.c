/* Druid's `jdbc` namespace, on PostgreSQL. */
#include "client/ctl/druid.h"

#include "client/ctl/output.h"
#include "proto/percent.h"

#define JDBC_SCHEME "jdbc:postgresql:"

static bool convert_queries(struct druid_lookup *lookup, const json_t *namespace)
{
    const char *table = druid_text(namespace, "table");
    const char *key = druid_text(namespace, "keyColumn");
    const char *value = druid_text(namespace, "valueColumn");
    const char *filter = druid_text(namespace, "filter");
    const char *changed = druid_text(namespace, "tsColumn");
    if (!table || !key || !value)
        return druid_lacks(lookup, "left out: it needs table, keyColumn and valueColumn");

    /*
     * The inner query is the one that Druid runs. It takes each field as SQL, so a column may be
     * an expression and the table a subquery. Around it, concat() spells any type as JDBC's
     * getString does; a cast differs for booleans.
     */
    druid_set(lookup, "query",
              json_sprintf("SELECT concat(k) AS key, concat(v) AS value "
                           "FROM (SELECT %s, %s FROM %s WHERE %s%s%s IS NOT NULL) AS pairs (k, v) "
                           "WHERE k IS NOT NULL AND v IS NOT NULL",
                           key, value, table, filter ? filter : "", filter ? " AND " : "", value));
    if (changed)
        druid_set(lookup, "change_query", json_sprintf("SELECT max(%s) FROM %s", changed, table));
    druid_set(lookup, "key", json_string("key"));
    druid_set(lookup, "value", json_string("value"));
    return true;
}

static void start_parameter(struct buffer *url, const char *start)
{
    buffer_append_byte(url, memchr(url->data, '?', url->size) ? '&' : '?');
    buffer_append_string(url, start);
}

static void convert_parameters(struct druid_lookup *lookup, const char *query, struct buffer *url)
{
    static const struct {
        const char *theirs;
        const char *ours;
    } parameters[] = {
        {"user", "user="},
        {"password", "password="},
        {"sslmode", "sslmode="},
        {"sslrootcert", "sslrootcert="},
        {"ApplicationName", "application_name="},
        {"currentSchema", "options=-csearch_path%3D"},
    };
    struct text rest = text_of(query);
    struct buffer decoded = {0};
    for (struct text value, name;
         text_split(&rest, '&', &value) && text_split(&value, '=', &name);) {
        size_t i = 0;
        while (i < COUNT_OF(parameters) && !text_is(name, parameters[i].theirs))
            i++;
        if (i < COUNT_OF(parameters)) {
            buffer_clear(&decoded);
            percent_append_decoded(&decoded, value, true);
            start_parameter(url, parameters[i].ours);
            percent_append_encoded(url, buffer_text(&decoded), false);
            url->failed |= decoded.failed;
        } else if (!text_is(name, "ssl")) {
            druid_lacks(lookup, "the JDBC parameter %s is not carried over", QUOTED(name));
        } else if (!text_is(value, "false") && !strstr(query, "sslmode=")) {
            start_parameter(url, "sslmode=verify-full");
        }
    }
    buffer_free(&decoded);
}

static void append_login(struct druid_lookup *lookup, const json_t *connector, struct buffer *url)
{
    const json_t *provider = json_object_get(connector, "password");
    const char *user = druid_text(connector, "user");
    const char *password = druid_text(json_is_object(provider) ? provider : connector, "password");
    if (json_is_object(provider) && !password)
        druid_lacks(lookup, "its password provider is not carried over: set `password_file`");
    if (user)
        percent_append_encoded(url, text_of(user), false);
    if (password) {
        buffer_append_byte(url, ':');
        percent_append_encoded(url, text_of(password), false);
        complain("lookup %s: note that `source` holds its password; `password_file` keeps it apart",
                 QUOTED(text_of(lookup->name)));
    }
    if (user || password)
        buffer_append_byte(url, '@');
}

bool druid_convert_jdbc(struct druid_lookup *lookup, const json_t *namespace)
{
    const json_t *connector = json_object_get(namespace, "connectorConfig");
    const char *uri = druid_text(connector, "connectURI");
    if (!uri || !text_starts_with(text_of(uri), JDBC_SCHEME)) {
        const char *driver = uri && text_starts_with(text_of(uri), "jdbc:") ? uri + 5 : "";
        return druid_lacks(lookup, "left out: of JDBC databases only PostgreSQL is read, not %s",
                           QUOTED(((struct text){driver, strcspn(driver, ":")})));
    }
    const char *place = uri + strlen(JDBC_SCHEME);
    bool has_host = text_starts_with(text_of(place), "//");
    place += has_host ? 2 : 0;
    size_t size = strcspn(place, "?");

    struct buffer url = {0};
    buffer_append_string(&url, "postgresql://");
    append_login(lookup, connector, &url);
    buffer_printf(&url, "%s%.*s", has_host ? "" : "localhost/", (int)size, place);
    if (place[size] && place[size + 1] && !url.failed)
        convert_parameters(lookup, place + size + 1, &url);
    druid_set_text(lookup, "source", &url);
    return convert_queries(lookup, namespace);
}
