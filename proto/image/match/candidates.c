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

static bool has_bit(const struct row_image *image, size_t bit)
{
    return bit / 8 < image->lengths_size && image->lengths[bit / 8] >> bit % 8 & 1;
}

static bool has_length(const struct row_image *image, size_t length)
{
    return has_bit(image, FIRST_LENGTH_BIT + length);
}

static bool next_prefix(struct candidate_walk *walk, const struct row_image *image,
                        struct text *key)
{
    size_t length = walk->next;
    do
        length--;
    while (length &&
           !(has_bit(image, (uint8_t)walk->text[length - 1]) && has_length(image, length)));
    walk->next = length;
    *key = (struct text){walk->text, length};
    return length;
}

static bool next_network(struct candidate_walk *walk, const struct row_image *image,
                         struct text *key)
{
    do {
        if (walk->next <= (ip_is_v4(walk->address) ? IPV4_PREFIX_BITS : 0))
            return false;
    } while (!has_length(image, --walk->next));
    unsigned length = (unsigned)walk->next;
    *key = ip_prefix_format(walk->text,
                            (struct ip_prefix){walk->address & ~ip_host_mask(length), length});
    return true;
}

/* For a.b.c: a.b.c, *.b.c, b.c, *.c, c and *. A star overwrites the end of a label that is done. */
static bool next_domain(struct candidate_walk *walk, const struct row_image *image,
                        struct text *key)
{
    bool has_wildcards = has_length(image, WILDCARD_LENGTH);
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
    return next_prefix(walk, image, key);
}
