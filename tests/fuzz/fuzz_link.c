/* A link's target lies within the header, and is found behind any other link. */
#include "daemon/source/web/link.h"
#include "proto/buffer.h"
#include "tests/fuzz/fuzz.h"

void fuzz(struct text input)
{
    struct text target;
    if (!link_find(input, "next", &target))
        return;
    REQUIRE(target.data >= input.data && target.data + target.size <= input.data + input.size);

    struct buffer longer = {0};
    struct text again;
    buffer_append_string(&longer, "<a,b;rel=next>; title=\"\\\", <c>; rel=next\"; rel=prev,");
    buffer_append_text(&longer, input);
    REQUIRE(link_find(buffer_text(&longer), "next", &again) && text_equal(target, again));
    buffer_free(&longer);
}
