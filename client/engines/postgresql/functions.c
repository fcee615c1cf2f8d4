/* The SQL functions that take keys. Each serves every type of key, and arrays of them. */
#include "client/engines/postgresql/answers.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "client/engines/postgresql/spelling.h"

PG_FUNCTION_INFO_V1(lookupd_one);
PG_FUNCTION_INFO_V1(lookupd_many);
PG_FUNCTION_INFO_V1(lookupd_column);
PG_FUNCTION_INFO_V1(lookupd_at);
PG_FUNCTION_INFO_V1(lookupd_keys);
PG_FUNCTION_INFO_V1(lookupd_version);

/* A long array goes in pieces, so that it can be cancelled and liblookup's buffers stay small. */
enum { PIECE_SIZE = 16384 };

/* What one place in a query passes, found on its first call. */
struct call_types {
    bool is_array;
    Oid key; /* of an array, its elements' */
    int16 key_size;
    bool key_by_value;
    char key_alignment;
    Oid second; /* the point of lookup_at() */
};

static const struct call_types *types_of(FunctionCallInfo fcinfo)
{
    FmgrInfo *function = fcinfo->flinfo;
    if (function->fn_extra)
        return function->fn_extra;
    Oid *declared;
    int count;
    get_func_signature(function->fn_oid, &declared, &count);
    Oid element = get_element_type(declared[0]);
    struct call_types *types = MemoryContextAlloc(function->fn_mcxt, sizeof *types);
    *types = (struct call_types){
        .is_array = OidIsValid(element),
        .key = OidIsValid(element) ? element : declared[0],
        .second = getBaseType(get_fn_expr_argtype(function, 1) ?: declared[1]),
    };
    get_typlenbyvalalign(types->key, &types->key_size, &types->key_by_value, &types->key_alignment);
    return function->fn_extra = types;
}

/* Room for a single key, which the result points into. */
struct one_key {
    struct lookup_text text;
    int64_t integer;
};

static struct lookup_keys one_key(Datum key, Oid type, struct one_key *room)
{
    if (type == INT8OID) {
        room->integer = DatumGetInt64(key);
        return (struct lookup_keys){1, .integers = &room->integer};
    }
    room->text = spelling_of(key, type);
    return (struct lookup_keys){1, .texts = &room->text};
}

static struct lookup_keys many_keys(const Datum *keys, const bool *nulls, size_t count, Oid type)
{
    if (type == INT8OID) {
        int64_t *integers = palloc(count * sizeof *integers);
        for (size_t i = 0; i < count; i++)
            integers[i] = nulls[i] ? 0 : DatumGetInt64(keys[i]);
        return (struct lookup_keys){count, .integers = integers, .is_null = nulls};
    }
    struct lookup_text *texts = palloc(count * sizeof *texts);
    for (size_t i = 0; i < count; i++)
        texts[i] = nulls[i] ? (struct lookup_text){0} : spelling_of(keys[i], type);
    return (struct lookup_keys){count, .texts = texts};
}

static struct lookup_text *repeated(const struct lookup_text *point, size_t count)
{
    struct lookup_text *points = point ? palloc(count * sizeof *points) : NULL;
    for (size_t i = 0; points && i < count; i++)
        points[i] = *point;
    return points;
}

static ArrayType *answer_array(ArrayType *array, const struct call_types *types,
                               struct question *question, const struct lookup_text *point)
{
    Datum *elements;
    bool *nulls;
    int count;
    deconstruct_array(array, types->key, types->key_size, types->key_by_value, types->key_alignment,
                      &elements, &nulls, &count);
    text **values = (text **)palloc(Min(count, PIECE_SIZE) * sizeof *values);
    const struct lookup_text *points = repeated(point, Min(count, PIECE_SIZE));
    for (int first = 0; first < count; first += PIECE_SIZE) {
        CHECK_FOR_INTERRUPTS();
        int size = Min(count - first, PIECE_SIZE);
        question->keys = many_keys(elements + first, nulls + first, size, types->key);
        question->keys.at = points;
        answers_get(question, values);
        for (int i = 0; i < size; i++) {
            elements[first + i] = PointerGetDatum(values[i]);
            nulls[first + i] = !values[i];
        }
    }
    return construct_md_array(elements, nulls, ARR_NDIM(array), ARR_DIMS(array), ARR_LBOUND(array),
                              TEXTOID, -1, false, TYPALIGN_INT);
}

/* Answers the call's first argument. All after `table` are optional. */
static Datum answer(FunctionCallInfo fcinfo, const text *table, const text *column, text *fallback,
                    const struct lookup_text *point)
{
    if (PG_ARGISNULL(0) || !table)
        PG_RETURN_NULL();
    const struct call_types *types = types_of(fcinfo);
    struct question question = {statement_table(table), session_name(column), fallback, {0}};
    if (types->is_array)
        PG_RETURN_ARRAYTYPE_P(answer_array(PG_GETARG_ARRAYTYPE_P(0), types, &question, point));

    struct one_key room;
    question.keys = one_key(PG_GETARG_DATUM(0), types->key, &room);
    question.keys.at = point;
    text *value;
    answers_get(&question, &value);
    if (!value)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(value);
}

Datum lookupd_one(PG_FUNCTION_ARGS)
{
    return answer(fcinfo, text_argument(fcinfo, 1), NULL, text_argument(fcinfo, 2), NULL);
}

/* Databases hold this name for the functions on arrays. */
Datum lookupd_many(PG_FUNCTION_ARGS)
{
    return lookupd_one(fcinfo);
}

Datum lookupd_column(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(2))
        PG_RETURN_NULL();
    return answer(fcinfo, text_argument(fcinfo, 1), text_argument(fcinfo, 2),
                  text_argument(fcinfo, 3), NULL);
}

Datum lookupd_at(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1))
        PG_RETURN_NULL();
    struct lookup_text point = spelling_of(PG_GETARG_DATUM(1), types_of(fcinfo)->second);
    return answer(fcinfo, text_argument(fcinfo, 2), text_argument(fcinfo, 3), NULL, &point);
}

Datum lookupd_keys(PG_FUNCTION_ARGS)
{
    const struct pinned_table *table = statement_table(PG_GETARG_TEXT_PP(1));
    struct one_key room;
    struct lookup_keys value = one_key(PG_GETARG_DATUM(0), types_of(fcinfo)->key, &room);
    const int64_t *firsts;
    struct lookup_cells keys;
    session_check(lookup_reverse(session_client(), &table->query, &value, &firsts, &keys));

    ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (int64_t i = firsts[0]; i < firsts[1]; i++) {
        text *key = session_cell(&keys, (size_t)i);
        accumArrayResult(array, PointerGetDatum(key), !key, TEXTOID, CurrentMemoryContext);
    }
    return makeArrayResult(array, CurrentMemoryContext);
}

Datum lookupd_version(PG_FUNCTION_ARGS)
{
    PG_RETURN_TEXT_P(cstring_to_text(statement_table(PG_GETARG_TEXT_PP(0))->query.version));
}
