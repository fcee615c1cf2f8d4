/* The route by which liblookup asks to read a version in its own process. */
#include "daemon/api/actions.h"

/* It only has the version chosen, as for any query. */
static const struct query_operation share_operation = {.options = TAKES_VERSION,
                                                       .cost = COST_MAY_BLOCK};

static enum call_step share(struct call *call)
{
    share_answer(call->share, &call->query, call->settings->share_tables);
    return call_respond(call, 200, JSON_TYPE);
}

const struct action share_action = {.step = share, .operation = &share_operation};
