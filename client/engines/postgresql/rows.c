/* lookup_rows(), and its size for the planner. */
#include "client/engines/postgresql/statement.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

PG_FUNCTION_INFO_V1(lookupd_rows);
PG_FUNCTION_INFO_V1(lookupd_rows_support);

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

/* Runs inside liblookup, so an error is saved and raised once that has returned. */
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
    return !sink->error && !session_is_interrupted(NULL);
}

Datum lookupd_rows(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    text *table = text_argument(fcinfo, 0), *column = text_argument(fcinfo, 1);
    if (!table)
        PG_RETURN_VOID();
    struct lookup_query query = statement_table(table)->query;
    query.column = session_name(column);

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

/* Without an answer the planner keeps its guess. The call itself then reports what is wrong. */
Datum lookupd_rows_support(PG_FUNCTION_ARGS)
{
    SupportRequestRows *request = (SupportRequestRows *)PG_GETARG_POINTER(0);
    if (!IsA(request, SupportRequestRows) || !request->root || !request->node ||
        !IsA(request->node, FuncExpr))
        PG_RETURN_POINTER(NULL);
    const Const *table = (Const *)estimate_expression_value(
        request->root, linitial(((FuncExpr *)request->node)->args));
    if (!IsA(table, Const) || table->constisnull)
        PG_RETURN_POINTER(NULL);

    struct lookup_query query = {.table = session_name(DatumGetTextPP(table->constvalue))};
    struct lookup_shape shape;
    enum lookup_status status = lookup_describe(session_client(), &query, false, &shape);
    CHECK_FOR_INTERRUPTS();
    if (status)
        PG_RETURN_POINTER(NULL);
    request->rows = (double)shape.rows;
    PG_RETURN_POINTER(request);
}
