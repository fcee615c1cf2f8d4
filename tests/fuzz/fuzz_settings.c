/* A config, and a table's definition as it comes over HTTP with no source allowed. */
#include "daemon/settings/document.h"
#include "daemon/settings/settings.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct text input)
{
    static struct settings *settings;
    struct error err;
    if (!settings)
        settings = settings_load(&(struct invocation){.source = "t.json"}, &err);
    REQUIRE(settings);
    json_decref(document_parse_config(input, &err));
    struct table_settings *table = table_settings_from_request(settings, "t", input, &err);
    if (table) {
        REQUIRE(table->source.inline_map || table->source.inline_text);
        table_settings_release(table);
    }
}
