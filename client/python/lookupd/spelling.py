"""Python's objects as keys, and JSON as Python's objects."""
from __future__ import annotations

import datetime
import decimal
import ipaddress
import json
import math
import uuid
from typing import Any, Callable, Iterator, Mapping, Sequence

# liblookup takes keys of these types as they are.
PLAIN = frozenset((str, int, type(None)))
_SPELLED_BY_STR = (uuid.UUID, ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network,
                   ipaddress.IPv6Network)


def _exact_number(text: str) -> float | decimal.Decimal:
    nearest, exact = float(text), decimal.Decimal(text)
    return nearest if decimal.Decimal(repr(nearest)) == exact else exact


decode = json.JSONDecoder(parse_float=_exact_number).decode


def is_null(value: object) -> bool:
    """pandas has three more ways than None to say so."""
    if isinstance(value, (float, decimal.Decimal)):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def unwrap(value: Any) -> Any:
    """Python's own form of a scalar or array of NumPy or pyarrow."""
    if hasattr(value, "as_py"):
        return value.as_py()
    if not hasattr(value, "tolist") or not hasattr(value, "dtype"):
        return value
    if value.dtype.kind == "M":
        return value.astype("datetime64[D]" if "[D]" in str(value.dtype)
                            else "datetime64[us]").tolist()
    if value.dtype.kind == "f" and not value.shape:
        return float(str(value))  # the float32 0.1 is not the double 0.1
    return value.tolist()


def _time_text(moment: datetime.datetime) -> str:
    is_aware = moment.utcoffset() is not None
    if is_aware:
        moment = moment.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    text = moment.isoformat()
    return (text.rstrip("0") if "." in text else text) + "Z" * is_aware


def as_text(value: Any) -> str | None:
    """A number has no needless zeros."""
    value = unwrap(value)
    if is_null(value) or isinstance(value, str):
        return value if isinstance(value, str) else None
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, (float, decimal.Decimal)):
        digits = format(decimal.Decimal(str(value)), "f")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    if isinstance(value, datetime.datetime):
        return _time_text(value)
    if isinstance(value, (datetime.date, *_SPELLED_BY_STR)):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    raise TypeError(f"a {type(value).__name__} cannot be a key, a part of one, or a point")


def _scalar_json(value: Any) -> str:
    """A bare number is sought as spelled and then by its value, so 5.0 finds either spelling."""
    value = unwrap(value)
    if isinstance(value, (float, decimal.Decimal)) and math.isfinite(value):
        return str(value)
    return json.dumps(as_text(value), ensure_ascii=False)


def key_json(key: Any, point: Mapping[str, Any], key_columns: Callable[[], Sequence[str]]) -> str:
    """`point` is empty or holds `at`. A key with a null part is null."""
    if isinstance(key, tuple):
        if len(key) != len(key_columns()):
            raise ValueError(f"the key {key!r} must have a part for each of {key_columns()}")
        key = dict(zip(key_columns(), key))
    elif not isinstance(key, Mapping):
        if not point:
            return _scalar_json(key)
        key = {"key": key}
    parts = {name: _scalar_json(part) for name, part in {**key, **point}.items()}
    if "null" in parts.values():
        return "null"
    return "{" + ",".join(f"{json.dumps(name)}:{part}" for name, part in parts.items()) + "}"


def flatten(key: Any) -> Iterator[Any]:
    """The keys in nested lists."""
    key = unwrap(key)
    if isinstance(key, list):
        for element in key:
            yield from flatten(element)
    else:
        yield key


def nest_like(key: Any, answers: Iterator[Any]) -> Any:
    key = unwrap(key)
    if isinstance(key, list):
        return [nest_like(element, answers) for element in key]
    return next(answers)
