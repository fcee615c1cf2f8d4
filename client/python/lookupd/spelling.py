"""Python's objects as keys, and JSON as Python's objects."""
from __future__ import annotations

import datetime
import decimal
import ipaddress
import itertools
import json
import math
import uuid
from typing import Any, Callable, Iterator, Mapping, Sequence

# liblookup takes keys of these types as they are.
PLAIN = frozenset((str, int, type(None)))
_UNNESTED = PLAIN | {float, tuple, dict}
# What json.dumps calls for a string, without its overhead. The type stubs lack it.
_quote: Callable[[str], str] = vars(json.encoder)["encode_basestring"]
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
    text = as_text(value)
    return "null" if text is None else _quote(text)


def _scalars_json(values: Sequence[Any]) -> list[str]:
    if {str, int}.issuperset(map(type, values)):
        return list(map(_quote, map(str, values)))
    return list(map(_scalar_json, values))


def _objects_json(columns: Mapping[str, Sequence[Any]]) -> list[str]:
    """A key with a null part is null."""
    members = (_quote(name).replace("%", "%%") + ":%s" for name in columns)
    template = "{" + ",".join(members) + "}"
    return ["null" if "null" in parts else template % parts
            for parts in zip(*map(_scalars_json, columns.values()))]


def _form(key: Any) -> object:
    """Keys of one form are spelled together, a part at a time."""
    if isinstance(key, tuple):
        return len(key)
    return tuple(key) if isinstance(key, (dict, Mapping)) else None


def _alike_json(keys: Sequence[Any], points: Sequence[str | None] | None,
                key_columns: Callable[[], Sequence[str]]) -> list[str]:
    first = keys[0]
    columns: dict[str, Sequence[Any]] = {"key": keys}
    if isinstance(first, tuple):
        if len(first) != len(key_columns()):
            raise ValueError(f"the key {first!r} must have a part for each of {key_columns()}")
        columns = {name: [key[i] for key in keys] for i, name in enumerate(key_columns())}
    elif isinstance(first, Mapping):
        columns = {str(name): [key[name] for key in keys] for name in first}
    elif not points:
        return _scalars_json(keys)
    if points:
        columns["at"] = points
    return _objects_json(columns) if columns else ["{}"] * len(keys)


def keys_json(keys: Sequence[Any], points: Sequence[str | None] | None,
              key_columns: Callable[[], Sequence[str]]) -> tuple[str, ...]:
    """`points` has one for each key."""
    texts: list[str] = []
    for _, run in itertools.groupby(keys, _form):
        alike = list(run)
        texts += _alike_json(alike, points and points[len(texts):len(texts) + len(alike)],
                             key_columns)
    return tuple(texts)


def flatten(keys: Sequence[Any]) -> Sequence[Any]:
    """The keys in nested lists. `keys` itself if it has no list."""
    if _UNNESTED.issuperset(map(type, keys)):
        return keys
    flat: list[Any] = []
    for key in keys:
        if isinstance(elements := key if type(key) is list else unwrap(key), list):
            flat += flatten(elements)
        else:
            flat.append(elements)
    return flat


def nest_like(keys: Sequence[Any], answers: Iterator[Any]) -> list[Any]:
    """Takes an answer for each of `flatten(keys)`."""
    if _UNNESTED.issuperset(map(type, keys)):
        return list(itertools.islice(answers, len(keys)))
    unwrapped = (key if type(key) is list else unwrap(key) for key in keys)
    return [nest_like(key, answers) if isinstance(key, list) else next(answers)
            for key in unwrapped]
