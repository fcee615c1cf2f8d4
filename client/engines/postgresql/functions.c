/* The SQL functions. */
#include "client/engines/postgresql/statement.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

PG_FUNCTION_INFO_V1(lookupd_one);
PG_FUNCTION_INFO_V1(lookupd_many);
PG_FUNCTION_INFO_V1(lookupd_rows);
PG_FUNCTION_INFO_V1(lookupd_version);

/* NULL if it is null or was left out. */
static text *text_argument(FunctionCallInfo fcinfo, int index)
{
    return index < PG_NARGS() && !PG_ARGISNULL(index) ? PG_GETARG_TEXT_PP(index) : NULL;
}

Datum lookupd_one(PG_FUNCTION_ARGS)
{
    text *key = text_argument(fcinfo, 0), *table = text_argument(fcinfo, 1);
    if (!table)
        PG_RETURN_NULL();
    struct sql_answer answer;
    statement_lookup(table, &key, 1, &answer);
    text *value = answer.found ? answer.value : text_argument(fcinfo, 2);
    if (!value)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(value);
}

Datum lookupd_many(PG_FUNCTION_ARGS)
{
    text *table = text_argument(fcinfo, 1), *fallback = text_argument(fcinfo, 2);
    if (PG_ARGISNULL(0) || !table)
        PG_RETURN_NULL();
    ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
    Datum *elements;
    bool *nulls;
    int count;
    deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);

    text **keys = palloc(count * sizeof *keys);
    struct sql_answer *answers = palloc(count * sizeof *answers);
    for (int i = 0; i < count; i++)
        keys[i] = nulls[i] ? NULL : DatumGetTextPP(elements[i]);
    statement_lookup(table, keys, count, answers);
    for (int i = 0; i < count; i++) {
        text *value = answers[i].found ? answers[i].value : fallback;
        elements[i] = PointerGetDatum(value);
        nulls[i] = !value;
    }
    PG_RETURN_ARRAYTYPE_P(construct_md_array(elements, nulls, ARR_NDIM(array), ARR_DIMS(array),
                                             ARR_LBOUND(array), TEXTOID, -1, false, TYPALIGN_INT));
}

struct tuple_sink {
    ReturnSetInfo *result;
    MemoryContext row_memory;
    ErrorData *error;
};

static void store_row(struct tuple_sink *sink, struct lookup_text key, struct lookup_text value)
{
    Datum cells[] = {PointerGetDatum(session_from_utf8(key)),
                     PointerGetDatum(value.data ? session_from_utf8(value) : NULL)};
    bool nulls[] = {false, !value.data};
    tuplestore_putvalues(sink->result->setResult, sink->result->setDesc, cells, nulls);
}

/* Runs inside libcurl, so an error is saved and raised once that has returned. */
static bool on_row(void *context, struct lookup_text key, const struct lookup_value *value)
{
    struct tuple_sink *sink = context;
    MemoryContext outer = MemoryContextSwitchTo(sink->row_memory);
    PG_TRY();
    {
        store_row(sink, key, value->text);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(outer);
        sink->error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(outer);
    MemoryContextReset(sink->row_memory);
    return !sink->error;
}

Datum lookupd_rows(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    text *table = text_argument(fcinfo, 0), *column = text_argument(fcinfo, 1);
    if (!table)
        PG_RETURN_VOID();
    struct lookup_query query = *statement_query(table);
    query.column = column ? session_to_utf8(column).data : NULL;

    struct tuple_sink sink = {
        .result = (ReturnSetInfo *)fcinfo->resultinfo,
        .row_memory =
            AllocSetContextCreate(CurrentMemoryContext, "lookupd row", ALLOCSET_SMALL_SIZES),
    };
    enum lookup_status status = lookup_rows(session_client(), &query, on_row, &sink);
    if (sink.error)
        ReThrowError(sink.error);
    session_check(status);
    MemoryContextDelete(sink.row_memory);
    PG_RETURN_VOID();
}

Datum lookupd_version(PG_FUNCTION_ARGS)
{
    PG_RETURN_TEXT_P(cstring_to_text(statement_query(PG_GETARG_TEXT_PP(0))->version));
}
