"""What pyarrow reads, as the JSON that docs/parquet.md promises for it."""
import datetime
import json
import math
import struct

import pyarrow as pa

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DAYS_IN_400_YEARS = 146097


def date_text(days):
    eras, day = divmod(days, DAYS_IN_400_YEARS)
    date = datetime.date(1970, 1, 1) + datetime.timedelta(day)
    year = date.year + 400 * eras
    return (f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}") + date.strftime("-%m-%d")


def time_text(units, unit):
    seconds, rest = divmod(units, PER_SECOND[unit])
    fraction = f".{rest * 10**9 // PER_SECOND[unit]:09}"
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction.rstrip('.')}"


def float_text(number, bits):
    if not math.isfinite(number):
        return json.dumps(json.dumps(number))
    code = {16: "e", 32: "f", 64: "d"}[bits]
    for digits in range(17 if bits < 64 else 0):
        shorter = float(f"{number:.{digits}e}")
        try:
            if struct.pack(code, shorter) == struct.pack(code, number):
                return repr(shorter)
        except OverflowError:
            pass
    return repr(number)


def members(pairs):
    return "{" + ",".join(f"{name}:{value}" for name, value in pairs) + "}"


def to_json(scalar, as_hex=False):
    kind, types = scalar.type, pa.types
    if not scalar.is_valid:
        return "null"
    if types.is_dictionary(kind):
        return to_json(scalar.value, as_hex)
    if types.is_map(kind):
        keys = [to_json(key) for key in scalar.values.field(0)]
        return members((key if key[0] == '"' else json.dumps(key), to_json(value, as_hex))
                       for key, value in zip(keys, scalar.values.field(1)))
    if types.is_struct(kind):
        return members((json.dumps(name), to_json(scalar[name], as_hex)) for name in kind.names)
    if types.is_nested(kind):
        return "[" + ",".join(to_json(value, as_hex) for value in scalar.values) + "]"
    if types.is_timestamp(kind):
        days, units = divmod(scalar.value, 86400 * PER_SECOND[kind.unit])
        return f'"{date_text(days)}T{time_text(units, kind.unit)}{"Z" if kind.tz else ""}"'
    if types.is_time(kind):
        return f'"{time_text(scalar.value, kind.unit)}"'
    if types.is_date(kind):
        return f'"{date_text(scalar.value)}"'
    value = scalar.as_py()
    if types.is_floating(kind):
        return float_text(float(value), kind.bit_width)
    if types.is_decimal(kind):
        return f"{value:f}"
    if isinstance(value, bytes):
        value = value.hex() if as_hex else value.decode()
    return json.dumps(value, default=str)


def rows_as_json(table, hex_columns=()):
    """A line for each row."""
    columns = [[(json.dumps(name), to_json(scalar, name in hex_columns)) for scalar in column]
               for name, column in zip(table.column_names, table.columns)]
    return "".join(members(row) + "\n" for row in zip(*columns))
