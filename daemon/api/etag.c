#include "daemon/api/etag.h"

#include <stdio.h>

#include "proto/digest.h"

static bool list_holds(struct text list, struct text etag)
{
    for (struct text tag; text_split(&list, ',', &tag);) {
        tag = text_trim(tag);
        /* A proxy that compresses the answer makes its tag weak. */
        if (text_starts_with(tag, "W/"))
            tag = (struct text){tag.data + 2, tag.size - 2};
        if (text_equal(tag, etag) || text_is(tag, "*"))
            return true;
    }
    return false;
}

bool etag_add(struct call *call, struct text first, struct text second)
{
    char hex[DIGEST_HEX_SIZE];
    char etag[DIGEST_HEX_SIZE + 2];
    digest_hex(hex, digest_chain(digest_of(first), digest_of(second)));
    (void)snprintf(etag, sizeof(etag), "\"%s\"", hex);
    http_add_header(call->exchange, "ETag", text_of(etag));
    return list_holds(call->request->if_none_match, text_of(etag));
}
