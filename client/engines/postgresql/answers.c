/*
 * A table that is read in this process answers sooner than a cache could. Over HTTP each call would
 * be a round trip, so there the statement keeps its answers and asks only for new keys.
 */
#include "client/engines/postgresql/answers.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/memutils.h"

struct cached_answer {
    struct lookup_text identity;
    bool missing;
    text *value;
};

static struct lookup_cells ask(const struct question *question, const struct lookup_keys *keys)
{
    struct lookup_client *client = session_client();
    struct lookup_cells cells;
    session_check(lookup_vector(client, &question->table->query, keys, &question->column,
                                question->column != NULL, &cells));
    question->table->is_local = lookup_is_local(client);
    return cells;
}

static uint32 hash_identity(const void *pointer, Size size)
{
    (void)size;
    const struct lookup_text *identity = pointer;
    return hash_bytes((const unsigned char *)identity->data, (int)identity->size);
}

static int compare_identities(const void *left, const void *right, Size size)
{
    (void)size;
    const struct lookup_text *a = left, *b = right;
    return a->size != b->size || memcmp(a->data, b->data, a->size) != 0;
}

/* Empties the cache once it is larger than a hash join may be. */
static void prepare_cache(struct answer_cache *cache)
{
    if (cache->answers && MemoryContextMemAllocated(cache->memory, true) < get_hash_memory_limit())
        return;
    cache->answers = NULL;
    MemoryContextReset(cache->memory);
    HASHCTL control = {.keysize = sizeof(struct lookup_text),
                       .entrysize = sizeof(struct cached_answer),
                       .hash = hash_identity,
                       .match = compare_identities,
                       .hcxt = cache->memory};
    cache->answers = hash_create("lookupd answers", 64, &control,
                                 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

/* No name or point holds a NUL, so one ends each part. */
static void append_part(StringInfo identity, char tag, const char *data, size_t size)
{
    appendStringInfoChar(identity, tag);
    appendBinaryStringInfo(identity, data, (int)size);
    appendStringInfoChar(identity, '\0');
}

/* All that decides a key's answer. */
static struct lookup_text identity_of(const struct question *question, size_t index,
                                      StringInfo identity)
{
    const struct lookup_keys *keys = &question->keys;
    resetStringInfo(identity);
    append_part(identity, 't', question->table->query.table, question->table->name_size);
    if (question->column)
        append_part(identity, 'c', question->column, strlen(question->column));
    if (keys->at)
        append_part(identity, 'a', keys->at[index].data, keys->at[index].size);
    if (keys->texts)
        append_part(identity, 'k', keys->texts[index].data, keys->texts[index].size);
    else
        append_part(identity, 'i', (const char *)&keys->integers[index], sizeof *keys->integers);
    return (struct lookup_text){identity->data, (size_t)identity->len};
}

static void *copy(MemoryContext memory, const void *data, size_t size)
{
    return memcpy(MemoryContextAlloc(memory, size), data, size);
}

static text *copy_text(MemoryContext memory, const text *value)
{
    return value ? copy(memory, value, VARSIZE_ANY(value)) : NULL;
}

static void remember(struct answer_cache *cache, struct cached_answer answer)
{
    answer.identity.data = copy(cache->memory, answer.identity.data, answer.identity.size);
    answer.value = copy_text(cache->memory, answer.value);
    struct cached_answer *entry = hash_search(cache->answers, &answer.identity, HASH_ENTER, NULL);
    *entry = answer;
}

static bool is_null(const struct lookup_keys *keys, size_t index)
{
    return keys->texts ? !keys->texts[index].data : keys->is_null && keys->is_null[index];
}

/* Asks for the keys at the `count` places in `wanted`. */
static struct lookup_cells ask_some(const struct question *question, const size_t *wanted,
                                    size_t count)
{
    const struct lookup_keys *all = &question->keys;
    if (!all->texts) {
        int64_t *integers = palloc(count * sizeof *integers);
        for (size_t i = 0; i < count; i++)
            integers[i] = all->integers[wanted[i]];
        return ask(question, &(struct lookup_keys){count, .integers = integers, .at = all->at});
    }
    struct lookup_text *texts = palloc(count * sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = all->texts[wanted[i]];
    return ask(question, &(struct lookup_keys){count, .texts = texts, .at = all->at});
}

static void get_through_cache(const struct question *question, text **values)
{
    struct answer_cache *cache = question->table->cache;
    prepare_cache(cache);
    StringInfoData scratch;
    initStringInfo(&scratch);
    size_t *wanted = palloc(question->keys.count * sizeof *wanted), count = 0;
    for (size_t i = 0; i < question->keys.count; i++) {
        values[i] = NULL;
        if (is_null(&question->keys, i))
            continue;
        struct lookup_text identity = identity_of(question, i, &scratch);
        const struct cached_answer *known = hash_search(cache->answers, &identity, HASH_FIND, NULL);
        if (!known)
            wanted[count++] = i;
        else
            values[i] =
                known->missing ? question->fallback : copy_text(CurrentMemoryContext, known->value);
    }
    if (!count)
        return;
    struct lookup_cells cells = ask_some(question, wanted, count);
    for (size_t i = 0; i < count; i++) {
        struct cached_answer answer = {identity_of(question, wanted[i], &scratch),
                                       cells.types[i] == LOOKUP_MISSING, session_cell(&cells, i)};
        remember(cache, answer);
        values[wanted[i]] = answer.missing ? question->fallback : answer.value;
    }
}

void answers_get(const struct question *question, text **values)
{
    if (!question->table->is_local) {
        get_through_cache(question, values);
        return;
    }
    struct lookup_cells cells = ask(question, &question->keys);
    for (size_t i = 0; i < question->keys.count; i++)
        values[i] = cells.types[i] == LOOKUP_MISSING ? question->fallback : session_cell(&cells, i);
}
