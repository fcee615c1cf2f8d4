/* IP addresses and CIDR prefixes. An IPv4 address is the IPv6 address that maps it, ::ffff:a.b.c.d.
 */
#pragma once

#include <endian.h>

#include "proto/buffer.h"
#include "proto/bytes.h"
#include "proto/vector.h"

typedef unsigned __int128 ip_address;
typedef uint8_t unsigned_vector __attribute__((vector_size(VECTOR_SIZE)));

#define IPV4_FIRST (UINT64_C(0xffff) << 32)
#define IPV4_LAST (IPV4_FIRST | UINT32_MAX)
enum { IP_BITS = 128, IPV4_PREFIX_BITS = 96, IP_TEXT_SIZE = 48 };

struct ip_prefix {
    ip_address address;
    unsigned length; /* of all 128 bits */
};

static inline bool ip_is_v4(ip_address address)
{
    return address >> 32 == IPV4_FIRST >> 32;
}

static inline ip_address ip_host_mask(unsigned length)
{
    return length < IP_BITS ? ~(ip_address)0 >> length : 0;
}

/* The text, of 7 to 15 bytes, and then zeros. Nothing is read past its end. */
ALWAYS_INLINE byte_vector ip_load_text(struct text text)
{
    typedef uint64_t word_vector __attribute__((vector_size(VECTOR_SIZE)));
    if (UNLIKELY(text.size < 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)) {
        char padded[VECTOR_SIZE] = {0};
        return vector_load(memcpy(padded, text.data, text.size));
    }
    uint64_t head;
    uint64_t tail;
    memcpy(&head, text.data, sizeof head);
    memcpy(&tail, text.data + text.size - sizeof tail, sizeof tail);
    return (byte_vector)(word_vector){head, tail >> 8 >> 8 * (15 - text.size)};
}

/* The digits from `start` up to `end`, in the highest bytes. */
ALWAYS_INLINE uint32_t ip_octet_digits(const char *digits, unsigned start, unsigned end)
{
    uint32_t word;
    memcpy(&word, digits + start, sizeof word);
    return le32toh(word) << (8 * (start - end) & 31);
}

/*
 * Reads a.b.c.d. A leading zero is refused, since some programs take it for octal. How many digits
 * an octet has cannot be predicted, so no branch depends on it.
 */
ALWAYS_INLINE bool ipv4_read(struct text text, uint32_t *address)
{
    typedef uint32_t octet_vector __attribute__((vector_size(VECTOR_SIZE)));
    typedef uint16_t half_vector __attribute__((vector_size(VECTOR_SIZE)));
    if (text.size - 7 > 8)
        return false;
    byte_vector bytes = ip_load_text(text);
    unsigned_vector values = (unsigned_vector)bytes - '0';
    unsigned end = 1U << text.size;
    unsigned dots = vector_mask(bytes == '.');
    unsigned digits = vector_mask(values <= 9);
    unsigned starts = dots << 1 | 1;
    unsigned pairs = digits & digits >> 1;
    unsigned second = dots & (dots - 1);
    unsigned third = second & (second - 1);
    if (((dots | digits) ^ (end - 1)) | (starts & ~digits) | (pairs & pairs >> 2) |
            (starts & pairs & vector_mask(bytes == '0')) | (third & (third - 1)) ||
        !third)
        return false;

    char room[VECTOR_SIZE + sizeof(uint32_t)];
    memcpy(room, &values, sizeof values);
    memset(room + VECTOR_SIZE, 0, sizeof(uint32_t));
    unsigned a = (unsigned)__builtin_ctz(dots);
    unsigned b = (unsigned)__builtin_ctz(second);
    unsigned c = (unsigned)__builtin_ctz(third);
    octet_vector octets = {ip_octet_digits(room, 0, a), ip_octet_digits(room, a + 1, b),
                           ip_octet_digits(room, b + 1, c),
                           ip_octet_digits(room, c + 1, (unsigned)text.size)};
    octets = (octet_vector)((half_vector)(octets >> 8 & 0xff) * 100 +
                            (half_vector)(octets >> 16 & 0xff) * 10) +
             (octets >> 24);
    *address = octets[0] << 24 | octets[1] << 16 | octets[2] << 8 | octets[3];
    return vector_mask((byte_vector)(octets >> 8) == 0) == 0xffff;
}

/* An address of either kind. Outer spaces, brackets and a zone such as %eth0 are ignored. */
bool ip_read(struct text text, ip_address *address);

/* Decimal digits, of at most 128 bits. */
bool ip_read_integer(struct text text, ip_address *integer);

/* An address, or one with a length. Its host bits may be set. */
bool ip_prefix_read(struct text text, struct ip_prefix *prefix);

/* In the form of RFC 5952, even if it maps an IPv4 address. */
void ipv6_append(struct buffer *out, ip_address address);

/* The one spelling of a prefix without host bits. That of a single address has no length. */
struct text ip_prefix_format(char room[IP_TEXT_SIZE], struct ip_prefix prefix);
