#include "proto/image/match/ip.h"

enum { GROUPS = 8, GROUP_BITS = 16, GROUP_DIGITS = 4 };

/* An IPv6 address's text. Each mask has a bit for each byte. */
struct ipv6_text {
    uint64_t colons;
    uint64_t digits;
    char values[IP_TEXT_SIZE + GROUP_DIGITS]; /* of the digits */
};

static void classify(struct text text, struct ipv6_text *out)
{
    *out = (struct ipv6_text){0};
    memcpy(out->values, text.data, text.size);
    for (size_t at = 0; at < IP_TEXT_SIZE; at += VECTOR_SIZE) {
        unsigned_vector bytes = (unsigned_vector)vector_load(out->values + at);
        byte_vector letters = (bytes | 0x20) - 'a' < 6;
        out->colons |= (uint64_t)vector_mask(bytes == ':') << at;
        out->digits |= (uint64_t)vector_mask(letters | (bytes - '0' < 10)) << at;
        bytes = (bytes & 15) + ((unsigned_vector)letters & 9);
        memcpy(out->values + at, &bytes, sizeof bytes);
    }
}

static uint16_t group_value(const struct ipv6_text *text, unsigned start, unsigned end)
{
    uint32_t word;
    memcpy(&word, text->values + start, sizeof word);
    word = be32toh(word) >> 8 * (GROUP_DIGITS - (end - start));
    word = (word | word >> 4) & 0x00ff00ff;
    return (uint16_t)(word | word >> 8);
}

/* Accepts what inet_pton does, which mispredicts a branch at every other digit. */
static bool ipv6_read_bare(struct text text, ip_address *address)
{
    if (text.size < 2 || text.size >= IP_TEXT_SIZE)
        return false;
    struct ipv6_text parts;
    classify(text, &parts);
    const uint64_t colons = parts.colons;
    const uint64_t gap = colons & colons >> 1;
    const uint64_t outer = 1 | UINT64_C(1) << (text.size - 1);
    if (!colons || gap & (gap - 1) || colons & outer & ~(gap | gap << 1))
        return false;

    /* Whatever else it holds must be an IPv4 address in place of the last two groups. */
    const uint64_t others = ~(colons | parts.digits) & ((UINT64_C(1) << text.size) - 1);
    const size_t size = others ? 64 - (size_t)__builtin_clzll(colons) : text.size;
    const uint64_t digits = parts.digits & ((UINT64_C(1) << size) - 1);
    uint32_t v4 = 0;
    if (digits & digits >> 1 & digits >> 2 & digits >> 3 & digits >> 4 ||
        (others && ((size_t)__builtin_ctzll(others) < size ||
                    !ipv4_read((struct text){text.data + size, text.size - size}, &v4))))
        return false;

    ip_address groups = 0;
    unsigned count = others ? 2 : 0;
    unsigned before_gap = 0;
    for (uint64_t starts = digits & ~(digits << 1), ends = digits << 1 & ~digits; starts;
         starts &= starts - 1, ends &= ends - 1, count++) {
        groups = groups << GROUP_BITS | group_value(&parts, (unsigned)__builtin_ctzll(starts),
                                                    (unsigned)__builtin_ctzll(ends));
        before_gap += (starts & -starts) < gap;
    }
    if (gap ? count >= GROUPS : count != GROUPS)
        return false;
    groups = others ? groups << 32 | v4 : groups;
    ip_address after = groups & ip_host_mask(IP_BITS - GROUP_BITS * (count - before_gap));
    *address = before_gap ? (groups ^ after) << GROUP_BITS * (GROUPS - count) | after : groups;
    return true;
}

static bool ipv6_read(struct text text, ip_address *address)
{
    if (text.size > 2 && text.data[0] == '[' && text.data[text.size - 1] == ']')
        text = (struct text){text.data + 1, text.size - 2};
    const char *zone = text.size ? memchr(text.data, '%', text.size - 1) : NULL;
    text.size = zone ? (size_t)(zone - text.data) : text.size;
    return ipv6_read_bare(text, address);
}

bool ip_read(struct text text, ip_address *address)
{
    uint32_t v4;
    text = text_trim(text);
    if (!ipv4_read(text, &v4))
        return ipv6_read(text, address);
    *address = IPV4_FIRST | v4;
    return true;
}

bool ip_read_integer(struct text text, ip_address *integer)
{
    *integer = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)text.data[i] - '0';
        if (digit > 9 || __builtin_mul_overflow(*integer, 10, integer) ||
            __builtin_add_overflow(*integer, digit, integer))
            return false;
    }
    return text.size > 0;
}

bool ip_prefix_read(struct text text, struct ip_prefix *prefix)
{
    struct text address = TEXT("");
    text = text_trim(text);
    prefix->length = IP_BITS;
    if (!text_split(&text, '/', &address) || !ip_read(address, &prefix->address))
        return false;
    if (!text.data)
        return true;
    unsigned before = memchr(address.data, ':', address.size) ? 0 : IPV4_PREFIX_BITS;
    ip_address length;
    if (!ip_read_integer(text, &length) || length > IP_BITS - before)
        return false;
    prefix->length = before + (unsigned)length;
    return true;
}

static char *put_small_number(char *at, unsigned number)
{
    if (number >= 100)
        *at++ = (char)('0' + number / 100);
    if (number >= 10)
        *at++ = (char)('0' + number / 10 % 10);
    *at++ = (char)('0' + number % 10);
    return at;
}

static unsigned group_of(ip_address address, unsigned number)
{
    return (uint16_t)(address >> (GROUPS - 1 - number) * GROUP_BITS);
}

/* What is written here is part of version ids, so it must not depend on the C library. */
static char *put_ipv6(char *at, ip_address address)
{
    unsigned gap = GROUPS;
    unsigned gap_size = 1;
    for (unsigned number = 0, zeros = 0; number < GROUPS; number++) {
        zeros = group_of(address, number) ? 0 : zeros + 1;
        if (zeros > gap_size) {
            gap_size = zeros;
            gap = number + 1 - zeros;
        }
    }
    for (unsigned number = 0; number < GROUPS; number++) {
        if (number == gap) {
            at = bytes_put(at, TEXT("::"));
            number += gap_size - 1;
            continue;
        }
        if (number > 0 && number != gap + gap_size)
            *at++ = ':';
        unsigned group = group_of(address, number);
        for (int shift = GROUP_BITS - 4; shift >= 0; shift -= 4)
            if (group >> shift || !shift)
                *at++ = "0123456789abcdef"[group >> shift & 15];
    }
    return at;
}

void ipv6_append(struct buffer *out, ip_address address)
{
    char room[IP_TEXT_SIZE];
    buffer_append_text(out, text_between(room, put_ipv6(room, address)));
}

struct text ip_prefix_format(char room[IP_TEXT_SIZE], struct ip_prefix prefix)
{
    bool is_v4 = ip_is_v4(prefix.address);
    char *at = is_v4 ? room : put_ipv6(room, prefix.address);
    for (int shift = 24; is_v4 && shift >= 0; shift -= 8) {
        at = put_small_number(at, (uint8_t)(prefix.address >> shift));
        if (shift)
            *at++ = '.';
    }
    if (prefix.length < IP_BITS) {
        *at++ = '/';
        at = put_small_number(at, prefix.length - (is_v4 ? IPV4_PREFIX_BITS : 0));
    }
    return text_between(room, at);
}
