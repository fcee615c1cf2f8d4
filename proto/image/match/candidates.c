#include "proto/image/match/candidates.h"

bool candidates_start(struct candidate_walk *walk, const struct key_style *style, struct text asked,
                      struct buffer *out)
{
    size_t start = out->size;
    if (style->matching.reach != REACH_IP) {
        bool readable = key_append_named(out, style, asked);
        *walk = (struct candidate_walk){.size = out->size - start, .next = out->size - start + 1};
        return readable;
    }
    struct ip_prefix prefix;
    *walk = (struct candidate_walk){0};
    if (!ip_prefix_read(asked, &prefix) || prefix.address & ip_host_mask(prefix.length) ||
        !buffer_reserve(out, IP_TEXT_SIZE))
        return false;
    out->size += IP_TEXT_SIZE;
    *walk = (struct candidate_walk){
        .size = IP_TEXT_SIZE, .next = prefix.length + 1, .address = prefix.address};
    return true;
}

static bool has_length(const struct row_image *image, size_t length)
{
    return length / 8 < image->lengths_size && image->lengths[length / 8] >> length % 8 & 1;
}

/* Takes the greatest length that is left and occurs. */
static bool take_length(struct candidate_walk *walk, const struct row_image *image, size_t least)
{
    if (walk->next > image->lengths_size * 8)
        walk->next = image->lengths_size * 8;
    while (walk->next > least)
        if (has_length(image, --walk->next))
            return true;
    return false;
}

static bool next_network(struct candidate_walk *walk, const struct row_image *image,
                         struct text *key)
{
    if (!take_length(walk, image, ip_is_v4(walk->address) ? IPV4_PREFIX_BITS : 0))
        return false;
    unsigned length = (unsigned)walk->next;
    *key = ip_prefix_format(walk->text,
                            (struct ip_prefix){walk->address & ~ip_host_mask(length), length});
    return true;
}

/* For a.b.c: a.b.c, *.b.c, b.c, *.c, c and *. A star overwrites the end of a label that is done. */
static bool next_domain(struct candidate_walk *walk, const struct row_image *image,
                        struct text *key)
{
    bool has_wildcards = has_length(image, WILDCARD_BIT);
    while (walk->next > 1) {
        size_t length = walk->next - 1;
        char *start = walk->text + walk->size - length;
        char *dot = memchr(start, '.', length);
        size_t label = dot ? (size_t)(dot - start) : length;
        bool is_wildcard = label == 1 && *start == '*';
        bool star_follows = has_wildcards && !is_wildcard;
        if (walk->is_star_due) {
            *start = '*';
            star_follows = false;
        }
        walk->is_star_due = star_follows;
        walk->next = star_follows ? length - label + 2 : length - label;
        *key = (struct text){start, length};
        if (has_length(image, length))
            return true;
    }
    return false;
}

bool candidates_next(struct candidate_walk *walk, const struct row_image *image, struct text *key)
{
    if (image->view.matching.reach == REACH_IP)
        return next_network(walk, image, key);
    if (image->view.matching.reach == REACH_DOMAIN)
        return next_domain(walk, image, key);
    bool found = take_length(walk, image, 1);
    *key = (struct text){walk->text, walk->next};
    return found;
}
