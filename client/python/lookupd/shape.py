"""A version's columns, and the type that each has in a result."""
from __future__ import annotations

import json
from typing import Any, Callable, Iterable, NamedTuple

from lookupd import spelling

# The values of enum lookup_column_type. With AS_STORED each cell keeps its own type.
AS_STORED, TEXT, INT64, DOUBLE, BOOLEAN, JSON = range(-1, 5)
_DESCRIPTIONS = {TEXT: "text", INT64: "integers", DOUBLE: "numbers", BOOLEAN: "booleans"}


class Wanted(NamedTuple):
    name: str | None
    type: int
    default: str | None = None  # spelled as a cell of that type

    def default_object(self) -> Any:
        if self.default is None or self.type == TEXT:
            return self.default
        return float(self.default) if self.type == DOUBLE else json.loads(self.default)


class Shape(NamedTuple):
    version: str
    rows: int
    columns: list[tuple[str, int]]
    key_count: int
    value_column: int

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self.columns]

    @property
    def value(self) -> str | None:
        return self.names[self.value_column] if self.value_column < len(self.columns) else None

    def want(self, names: Iterable[str], default_of: Callable[[str], Any]) -> list[Wanted]:
        """Matches names as the daemon does, which is left to refuse an unknown one."""
        exact = dict(self.columns)
        loose = {known.strip().lower(): kind for known, kind in reversed(self.columns)}
        if self.value is not None:
            loose.setdefault("value", self.columns[self.value_column][1])
        return [_with_default(name, exact.get(name, loose.get(name.strip().lower(), TEXT)),
                              spelling.unwrap(default_of(name))) for name in names]


def _with_default(name: str, kind: int, default: Any) -> Wanted:
    """A default widens the type whether or not a key is missed."""
    if spelling.is_null(default):
        return Wanted(name, kind)
    if kind == JSON:
        return Wanted(name, kind, json.dumps(default, ensure_ascii=False))
    if isinstance(default, str):
        return Wanted(name, TEXT, default)
    if isinstance(default, bool):
        if kind == BOOLEAN:
            return Wanted(name, kind, json.dumps(default))
    elif kind == INT64 and isinstance(default, int):
        if -2**63 <= default < 2**63:
            return Wanted(name, kind, str(default))
    elif kind in (INT64, DOUBLE) and isinstance(default, (int, float)):
        return Wanted(name, DOUBLE, str(default))
    hint = "; the table's `types` setting makes numbers of text" if kind == TEXT else ""
    raise TypeError(f"the default {default!r} does not fit the column {name!r}, which holds "
                    f"{_DESCRIPTIONS[kind]}{hint}")
