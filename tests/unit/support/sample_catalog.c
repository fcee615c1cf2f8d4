#include "tests/unit/support/sample_catalog.h"

#include <stdlib.h>

#include "daemon/base/files.h"
#include "tests/unit/support/unit.h"

static char folder[] = "/tmp/lookupd-catalog-XXXXXX";

static void define(struct catalog *catalog, const char *name, const char *definition)
{
    struct error err;
    bool created;
    struct table *table = catalog_define(
        catalog, &(struct definition_request){.name = name, .json = text_of(definition)}, &created,
        &err);
    assert_non_null(table);
    /* By the end of a second poll the snapshot is written, and the catalog's threads are idle. */
    for (int poll = 0; poll < 2; poll++)
        assert_true(table_reload(table, &(struct reload_request){0}, &err));
    table_release(table);
}

struct catalog *sample_catalog_open(void)
{
    struct error err;
    assert_non_null(mkdtemp(folder));
    char *config = path_join(folder, "config.json");
    assert_true(file_replace(config, TEXT("{\"state_dir\": \"state\", \"tables\": {}}"), &err));
    struct settings *settings = settings_load(&(struct invocation){.config_path = config}, &err);
    free(config);
    assert_non_null(settings);
    struct catalog *catalog = catalog_open(settings, &err);
    settings_release(settings);
    assert_non_null(catalog);

    define(catalog, "t", "{\"poll\": \"never\", \"map\": {\"a\": \"old\", \"gone\": 1}}");
    define(catalog, "t",
           "{\"map\": {\"a\": \"x\\ty\", \"\\u00e9\": [1], \"7\": \"=1\"}, "
           "\"poll\": \"never\", \"reverse\": true, \"ignore_case\": true}");
    define(catalog, "u", "{\"poll\": \"never\", \"map\": {\"a\": 1, \"5\": 2, \"\": 3}}");
    return catalog;
}

void sample_catalog_close(struct catalog *catalog)
{
    struct error err;
    catalog_stop(catalog);
    catalog_close(catalog);
    assert_true(directory_remove(folder, &err));
}

char *sample_batch(size_t baskets)
{
    struct buffer body = {0};
    for (size_t i = 0; i < baskets; i++)
        buffer_printf(&body, "%c[\"a\",\"\\u00e9\",7,\"missing\"]", i ? ',' : '[');
    buffer_append_byte(&body, ']');
    return buffer_detach(&body);
}
