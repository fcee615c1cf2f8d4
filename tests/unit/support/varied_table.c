#include "tests/unit/support/varied_table.h"

#include <inttypes.h>

#include "daemon/build/pack/merge.h"

enum key_kind { BY_ID, BY_NUMBER, BY_UUID, BY_WORDS, BY_PATH, KEY_KINDS };
enum value_kind { WORDS, FEW, HEX, NUMBER, LIST, PROSE, GLYPHS, NOISE, VALUE_KINDS };

static const char *const words[] = {
    "north", "Trading", "GmbH", "river", "STRASSE", "Straße",    "Ünïcode", "ΟΔΟΣ",
    "東京",  "🙂",    "a\\b", "\"q\"", "tab\t",   "new\nline", "\x01\\",  "İ",
};
enum { PLAIN_WORDS = 10 };

static uint64_t mixed(uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15;
    number = (number ^ number >> 29) * 0xbf58476d1ce4e5b9;
    return number ^ number >> 32;
}

unsigned varied_below(struct varied_table *table, unsigned bound)
{
    return (unsigned)(mixed(table->random++) % bound);
}

static void append_key(struct varied_table *table, unsigned key, struct buffer *row)
{
    const struct row_rules *rules = &table->fixture.rules;
    uint64_t bits = mixed(key);
    buffer_append_string(row, "id=");
    if (table->key_kind == BY_NUMBER)
        buffer_printf(row, "%s%s%u", key % 5 ? "#" : "", key % 97 == 1 ? "00" : "", key * 7919);
    else if (table->key_kind == BY_ID || key % 61 == 0)
        buffer_printf(row, "%s%07u", key % 50 ? "Ad_" : "other", key * 7);
    else if (table->key_kind == BY_UUID)
        buffer_printf(row, "%08X-%04X-4%03X-%016" PRIX64, key * 2654435761U, key % 0xffff,
                      key % 0xfff, bits);
    else
        buffer_printf(row, "%s %s %u", words[bits % COUNT_OF(words)],
                      words[bits / 16 % PLAIN_WORDS], key);
    for (unsigned i = 0; table->key_kind == BY_PATH && i < (key % 40 ? 3 : 150); i++)
        buffer_printf(row, "/%s", words[mixed(bits + i) % PLAIN_WORDS]);
    if (rules->key.count > 1)
        buffer_printf(row, ";part=%s%u", key % 31 == 2 && rules->key_type == KEY_TEXT ? "x-" : "",
                      key % 3);
}

static void append_value(struct varied_table *table, unsigned kind, struct buffer *row)
{
    uint64_t bits = mixed(table->random++);
    switch (varied_below(table, 30) ? kind : varied_below(table, VALUE_KINDS + 3)) {
    case WORDS:
    case PROSE:
        for (unsigned i = 0, count = kind == PROSE ? bits % 150 : 3; i < count; i++)
            buffer_printf(row, "%s ", words[varied_below(table, COUNT_OF(words))]);
        buffer_printf(row, "%u", (unsigned)(bits % 1000));
        break;
    case FEW:
        buffer_printf(row, "tier number %u", varied_below(table, 1 + table->keys / 8));
        break;
    case HEX:
        buffer_printf(row, "a long literal, then %016" PRIx64 "%04x!", bits, (unsigned)bits >> 16);
        break;
    case NUMBER:
        buffer_printf(row, "#%s%" PRIu64 "%s", bits & 1 ? "-" : "", bits >> (8 + bits / 4 % 4 * 8),
                      bits & 2 ? ".5" : "");
        break;
    case LIST:
        buffer_printf(row, "@[\"%s\",{\"name\":\"line\\n%u\"},true]", words[bits % PLAIN_WORDS],
                      (unsigned)(bits % 9999));
        break;
    case GLYPHS:
        for (unsigned i = 0; i < 8; i++, bits >>= 8)
            buffer_printf(row, "\xe4%c%c", 0xb8 + (int)(bits >> 6 & 3), 0x80 + (int)(bits & 63));
        break;
    case NOISE:
        buffer_append_byte(row, 'x');
        for (unsigned i = 0; i < 10; i++, bits >>= 6)
            buffer_append_byte(row, (char)('A' + bits % 59));
        break;
    default:
        buffer_append_string(row, (const char *[]){"~", "", "@false"}[bits % 3]);
    }
}

static bool add_rows(struct varied_table *table, unsigned count, unsigned old_in_100)
{
    const struct row_rules *rules = &table->fixture.rules;
    struct buffer row = {0};
    bool added = true;
    for (; added && count; count--) {
        bool is_old = table->keys && rules->on_duplicate != DUPLICATE_REJECT &&
                      varied_below(table, 100) < old_in_100;
        row.size = 0;
        append_key(table, is_old ? varied_below(table, table->keys) : table->keys++, &row);
        for (unsigned column = 0; column < table->columns; column++) {
            if (table->keys > 1 && !varied_below(table, 10))
                continue;
            buffer_printf(&row, ";c%u=", column);
            append_value(table, table->kinds[column], &row);
        }
        if (rules->delete_when.column && (is_old ? !varied_below(table, 3) : table->keys == 1))
            buffer_append_string(&row, is_old ? ";op=D" : ";op=U");
        added = buffer_string(&row) && fixture_add(&table->fixture, row.data);
    }
    buffer_free(&row);
    return added && fixture_finish(&table->fixture);
}

bool varied_build(struct varied_table *table, unsigned seed, unsigned rows)
{
    static const char *const key[] = {"id", "part"};
    static const char *const deleting[] = {"D"};
    *table = (struct varied_table){.random = (uint64_t)seed << 32, .key_kind = seed % KEY_KINDS};
    table->columns = seed % 3 ? varied_below(table, VARIED_COLUMNS + 1) : 1;
    for (unsigned column = 0; column < VARIED_COLUMNS; column++)
        table->kinds[column] = varied_below(table, VALUE_KINDS);
    struct row_rules *rules = &table->fixture.rules;
    rules->key = (struct name_list){key, 1 + !varied_below(table, 3)};
    rules->value = table->columns && varied_below(table, 4) ? "c0" : NULL;
    rules->key_type =
        table->key_kind == BY_NUMBER && varied_below(table, 2) ? KEY_INTEGER : KEY_TEXT;
    rules->ignore_case = varied_below(table, 2);
    rules->on_duplicate = varied_below(table, DUPLICATE_COLLECT + 1);
    rules->reverse = rules->value && varied_below(table, 2);
    if (rules->on_duplicate == DUPLICATE_LAST || rules->on_duplicate == DUPLICATE_MERGE)
        rules->delete_when =
            (struct delete_rule){varied_below(table, 3) ? "op" : NULL, {deleting, 1}};
    return add_rows(table, rows, 5);
}

bool varied_change(struct varied_table *table, unsigned rows)
{
    return fixture_reseed(&table->fixture) && add_rows(table, rows, 60);
}

bool stack_with_merged(struct layer_stack *merged, const struct layer_stack *stack, size_t first,
                       size_t end, const char *folder, struct error *err)
{
    struct layer_stack lower = {0};
    stack_share(&lower, stack, 0, end);
    struct layer *layer = layers_merge(&(struct merge_request){&lower, first, folder, NULL}, err);
    stack_free(&lower);
    if (!layer)
        return false;
    stack_share(merged, stack, 0, first);
    stack_push(merged, layer);
    stack_share(merged, stack, end, stack->count);
    return stack_open(merged, err);
}
