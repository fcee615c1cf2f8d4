/* A config, and a table's definition as it comes over HTTP with no source allowed. */
#include "daemon/settings/document.h"
#include "daemon/settings/settings.h"
#include "daemon/settings/variables.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct text input)
{
    static struct settings *settings;
    struct error err;
    if (!settings)
        settings = settings_load(&(struct invocation){.source = "t.json"}, &err);
    REQUIRE(settings);
    struct buffer file = {0};
    buffer_append_text(&file, input);
    json_t *plain = document_parse_config(input, &err);
    json_t *blanked = document_blank_comments(&file, &err)
                          ? document_parse_config(buffer_text(&file), &err)
                          : NULL;
    REQUIRE(!plain || blanked);
    if (blanked)
        variables_expand(blanked, &err);
    json_decref(plain);
    json_decref(blanked);
    buffer_free(&file);

    struct table_settings *table = table_settings_from_request(settings, "t", input, &err);
    if (table) {
        REQUIRE(table->source.inline_map || table->source.inline_text);
        table_settings_release(table);
    }
}
