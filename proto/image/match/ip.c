#include "proto/image/match/ip.h"

#include <arpa/inet.h>

enum { GROUPS = 8, GROUP_BITS = 16 };

static bool ipv6_read(struct text text, ip_address *address)
{
    if (text.size > 2 && text.data[0] == '[' && text.data[text.size - 1] == ']')
        text = (struct text){text.data + 1, text.size - 2};
    const char *zone = text.size ? memchr(text.data, '%', text.size - 1) : NULL;
    text.size = zone ? (size_t)(zone - text.data) : text.size;
    char string[INET6_ADDRSTRLEN];
    if (!text.size || text.size >= sizeof string || memchr(text.data, 0, text.size))
        return false;
    *bytes_put(string, text) = '\0';
    uint64_t halves[2];
    if (inet_pton(AF_INET6, string, halves) != 1)
        return false;
    *address = (ip_address)be64toh(halves[0]) << 64 | be64toh(halves[1]);
    return true;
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
