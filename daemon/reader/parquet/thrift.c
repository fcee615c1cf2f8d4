#include "daemon/reader/parquet/thrift.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

enum { DEEPEST = 32, LONG_LIST = 15 };

/* NOLINTBEGIN(misc-no-recursion): at most DEEPEST deep */
static bool take_value(struct text *rest, unsigned type, unsigned depth, struct thrift_value *out);

/* Most headers are a byte of two halves. */
static bool take_halves(struct text *rest, unsigned *high, unsigned *low)
{
    struct text byte;
    if (!wire_take(rest, 1, &byte))
        return false;
    *high = (uint8_t)*byte.data >> 4;
    *low = *byte.data & 15;
    return true;
}

static bool take_fields(struct text *rest, unsigned depth, struct thrift_struct *out)
{
    uint64_t id = 0;
    for (unsigned step, type; take_halves(rest, &step, &type);) {
        if (type == THRIFT_STOP)
            return true;
        id += step;
        struct thrift_value value = {.present = true, .number = type == THRIFT_TRUE};
        if ((!step && !wire_take_zigzag(rest, &id)) ||
            (type > THRIFT_FALSE && !take_value(rest, type, depth, &value)))
            return false;
        if (out && id < THRIFT_FIELDS)
            out->field[id] = value;
    }
    return false;
}

static bool take_collection(struct text *rest, bool is_map, unsigned depth,
                            struct thrift_value *out)
{
    uint64_t count;
    unsigned high = 0;
    unsigned type = 0;
    if (is_map) {
        if (!wire_take_varint(rest, &count) || (count && !take_halves(rest, &high, &type)))
            return false;
    } else {
        if (!take_halves(rest, &high, &type))
            return false;
        count = high;
        if (high == LONG_LIST && !wire_take_varint(rest, &count))
            return false;
    }
    const char *start = rest->data;
    struct thrift_value element;
    for (uint64_t i = 0; i < count; i++)
        if ((is_map && !take_value(rest, high, depth, &element)) ||
            !take_value(rest, type, depth, &element))
            return false;
    out->number = (int64_t)count;
    out->bytes = text_between(start, rest->data);
    return true;
}

/* It always takes a byte or more, so no declared length outlasts the input. */
static bool take_value(struct text *rest, unsigned type, unsigned depth, struct thrift_value *out)
{
    const char *start = rest->data;
    uint64_t number;
    bool taken;
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
    case THRIFT_I8:
        taken = wire_take(rest, 1, &out->bytes);
        out->number = taken ? (uint8_t)*start : 0;
        return taken;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        taken = wire_take_zigzag(rest, &number);
        out->number = (int64_t)number;
        return taken;
    case THRIFT_DOUBLE:
    case THRIFT_UUID:
        return wire_take(rest, type == THRIFT_UUID ? 16 : 8, &out->bytes);
    case THRIFT_BINARY:
        return wire_take_varint(rest, &number) && wire_take(rest, number, &out->bytes);
    case THRIFT_LIST:
    case THRIFT_SET:
    case THRIFT_MAP:
        return depth < DEEPEST && take_collection(rest, type == THRIFT_MAP, depth + 1, out);
    case THRIFT_STRUCT:
        taken = depth < DEEPEST && take_fields(rest, depth + 1, NULL);
        out->bytes = text_between(start, rest->data);
        return taken;
    default:
        return false;
    }
}
/* NOLINTEND(misc-no-recursion) */

bool thrift_take(struct text *rest, struct thrift_struct *out)
{
    *out = (struct thrift_struct){0};
    return take_fields(rest, 0, out);
}

struct thrift_struct thrift_open(struct thrift_value value)
{
    struct thrift_struct fields;
    return thrift_take(&value.bytes, &fields) ? fields : (struct thrift_struct){0};
}

unsigned thrift_choice(const struct thrift_struct *choices)
{
    for (unsigned id = 1; id < THRIFT_FIELDS; id++)
        if (choices->field[id].present)
            return id;
    return 0;
}
