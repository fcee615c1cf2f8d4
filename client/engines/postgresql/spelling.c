#include "client/engines/postgresql/spelling.h"

#include <sys/socket.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

static struct lookup_text whole(const char *string)
{
    return (struct lookup_text){string, strlen(string)};
}

/* The server's own function goes through sprintf, which takes longer than the lookup. */
static struct lookup_text spell_address(Datum value)
{
    const inet *address = DatumGetInetPP(value);
    if (ip_family(address) != PGSQL_AF_INET)
        return session_to_utf8(DatumGetTextPP(DirectFunctionCall1(network_host, value)));
    char *spelling = palloc(sizeof "255.255.255.255"), *end = spelling;
    for (int i = 0; i < 4; i++) {
        end += pg_ultoa_n(ip_addr(address)[i], end);
        *end++ = '.';
    }
    return (struct lookup_text){spelling, (size_t)(end - 1 - spelling)};
}

static struct lookup_text spell_by_output_function(Datum value, Oid type)
{
    Oid function;
    bool is_varlena;
    getTypeOutputInfo(type, &function, &is_varlena);
    return session_to_utf8(cstring_to_text(OidOutputFunctionCall(function, value)));
}

struct lookup_text spelling_of(Datum value, Oid type)
{
    static const int utc = 0;
    switch (type) {
    case TEXTOID:
        return session_to_utf8(DatumGetTextPP(value));
    case UUIDOID:
        return whole(DatumGetCString(DirectFunctionCall1(uuid_out, value)));
    case INETOID:
    case CIDROID:
        return spell_address(value);
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return whole(JsonEncodeDateTime(NULL, value, type, &utc));
    default:
        return spell_by_output_function(value, type);
    }
}
