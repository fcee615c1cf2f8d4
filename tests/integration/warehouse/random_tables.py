"""Seeded random tables, and random ways to write them."""
import decimal
import math
import random
import struct

import pyarrow as pa
import pyarrow.parquet as pq

CODECS = ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
PRIMITIVES = [
    pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint32(),
    pa.uint64(), pa.float16(), pa.float32(), pa.float64(), pa.string(), pa.string(),
    pa.binary(), pa.binary(5), pa.date32(), pa.time32("ms"), pa.time64("us"), pa.time64("ns"),
    pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.timestamp("ns", "Asia/Tokyo"),
    pa.decimal128(4, 0), pa.decimal128(9, 9), pa.decimal128(18, 2), pa.decimal128(38, 10),
    pa.decimal256(76, 30),
]


def random_type(rng, depth=0):
    choice = rng.random() if depth < 3 else 1
    if choice < 0.12:
        return pa.list_(random_field(rng, "element", depth + 1))
    if choice < 0.22:
        return pa.struct([random_field(rng, f'm"{i}', depth + 1) for i in range(rng.randint(1, 3))])
    if choice < 0.28:
        return pa.map_(rng.choice([pa.string(), pa.int32()]), random_type(rng, depth + 1))
    return rng.choice(PRIMITIVES)


def random_field(rng, name, depth=0):
    return pa.field(name, random_type(rng, depth), nullable=rng.random() < 0.7)


def random_float(rng, bits):
    code = {16: "e", 32: "f", 64: "d"}[bits]
    return rng.choice([struct.unpack(code, rng.randbytes(bits // 8))[0], rng.random(),
                       round(rng.uniform(-999, 999), rng.randint(0, 3)),
                       rng.choice([0.0, -0.0, math.nan, math.inf, -math.inf, 2.0**-14])])


def random_value(rng, field, null_share):
    kind, types = field.type, pa.types
    if field.nullable and rng.random() < null_share:
        return None
    length = rng.choice([0, 1, 2, 4])
    if types.is_map(kind):
        return [(str(key) if kind.key_type == pa.string() else key,
                 random_value(rng, kind.item_field, null_share))
                for key in rng.sample(range(-9, 9), length)]
    if types.is_list(kind):
        return [random_value(rng, kind.value_field, null_share) for _ in range(length)]
    if types.is_struct(kind):
        return {member.name: random_value(rng, member, null_share) for member in kind}
    if types.is_string(kind):
        letters = rng.choice(["ab", "ab", "aé€😀", 'a"\\\n\0'])
        return rng.choice(["", "shared prefix "]) + "".join(rng.choices(letters, k=length * 5))
    if types.is_binary(kind) or types.is_fixed_size_binary(kind):
        return rng.randbytes(length * 7 if types.is_binary(kind) else kind.byte_width)
    if types.is_boolean(kind):
        return rng.random() < 0.8
    if types.is_floating(kind):
        return random_float(rng, kind.bit_width)
    if types.is_decimal(kind):
        digits = rng.randrange(10**rng.randint(0, kind.precision)) * rng.choice([1, -1])
        return decimal.Decimal(f"{digits}e-{kind.scale}")
    if types.is_time(kind):
        return rng.randrange(86400 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[kind.unit])
    if types.is_unsigned_integer(kind):
        return rng.getrandbits(rng.choice([3, kind.bit_width]))
    bits = rng.choice([3, kind.bit_width * 2 // 3, kind.bit_width])
    return rng.getrandbits(bits) - 2**(bits - 1)


def random_column(rng, field, rows):
    null_share = rng.choice([0, 0, 0.05, 0.5, 1])
    values = [random_value(rng, field, null_share) for _ in range(rng.choice([1, 5, rows, rows]))]
    return pa.array(values if len(values) == rows else rng.choices(values, k=rows), field.type)


def encodings_for(physical_type):
    return {"BOOLEAN": ["PLAIN", "RLE"],
            "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
            "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
            "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
            "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
            }.get(physical_type, ["PLAIN", "BYTE_STREAM_SPLIT"])


def write_randomly(rng, table, path, codec):
    options = {
        "compression": codec,
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "data_page_size": rng.choice([200, 2000, 1 << 20]),
        "write_batch_size": rng.choice([30, 1024]),
        "row_group_size": rng.choice([len(table) // 2 + 1, 1 << 20]),
        "write_page_checksum": rng.random() < 0.5,
        "store_decimal_as_integer": rng.random() < 0.5,
        "store_schema": False,
        "write_statistics": len(table) > 200,
    }
    pq.write_table(table, path, dictionary_pagesize_limit=rng.choice([100, 1 << 20]), **options)
    if rng.random() < 0.6:
        encodings = {leaf.path: rng.choice(encodings_for(leaf.physical_type))
                     for leaf in pq.ParquetFile(path).schema}
        pq.write_table(table, path, use_dictionary=False, column_encoding=encodings, **options)


def write_random_table(seed, path, rows=None):
    """The key is `id`, and every other column is named c0, c1 and so on."""
    rng = random.Random(seed)
    rows = rows or rng.choice([1, 7, 128, 129, 700])
    fields = [random_field(rng, f"c{i}") for i in range(8)]
    table = pa.table([pa.array(range(rows)), *(random_column(rng, f, rows) for f in fields)],
                     pa.schema([pa.field("id", pa.int64()), *fields]))
    write_randomly(rng, table, path, CODECS[seed % len(CODECS)])
