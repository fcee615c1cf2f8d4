"""Lookups in one table."""
from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

from lookupd import frames, pool, spelling
from lookupd.key_list import KeyList, is_many, spell_points
from lookupd.shape import AS_STORED, JSON, TEXT, Shape, Wanted

if TYPE_CHECKING:
    from lookupd._native import Connection, Query
    from lookupd.client import Client

T = TypeVar("T")
_MISSING = object()


def _sequence(keys: Iterable[Any], what: str) -> tuple[Any, ...]:
    if isinstance(keys, (str, bytes, Mapping)) or not isinstance(keys, Iterable):
        raise TypeError(f"{what} must be a list or a column, not one {type(keys).__name__}")
    return tuple(spelling.unwrap(keys))


def _names(columns: Sequence[str]) -> list[str]:
    if not (names := list(dict.fromkeys(_sequence(columns, "columns")))):
        raise ValueError("columns names no column")
    return names


def _columns(column: str | None, columns: Sequence[str] | None) -> list[str] | None:
    if column is not None and columns is not None:
        raise ValueError("give column or columns, not both")
    return None if columns is None else _names(columns)


class Table:
    """Each call is answered from one version. After `pinned`, all calls are from the same one."""

    def __init__(self, client: Client, query: Query) -> None:
        self._client = client
        self._query = query

    def _run(self, work: Callable[[Connection], T]) -> T:
        return pool.run(self._client._settings, work)

    def _in_version(self, version: str) -> Table:
        return Table(self._client, (self.name, version, None))

    def _shape(self, with_types: bool = False) -> Shape:
        return Shape(*self._run(lambda c: c.describe(self._query, with_types)))

    @property
    def name(self) -> str:
        return self._query[0]

    @property
    def version(self) -> str:
        """The id of the pinned version, or else of the one that would answer now."""
        return self._query[1] or self._run(lambda c: c.pin(self._query))[0]

    @property
    def is_local(self) -> bool:
        """Whether it is read in this process, and not over HTTP."""
        return self._run(lambda c: c.pin(self._query))[1]

    @property
    def columns(self) -> list[str]:
        """The key columns come first."""
        return self._shape().names

    @property
    def key_columns(self) -> list[str]:
        described = self._shape()
        return described.names[:described.key_count]

    @property
    def value_column(self) -> str | None:
        """None if a lookup gives the row."""
        return self._shape().value

    def pinned(self) -> Table:
        """The version that answers now, for good: also in a process that unpickles it."""
        return self._in_version(self._run(lambda c: c.pin(self._query))[0])

    def __enter__(self) -> Table:
        return self

    def __exit__(self, *exception: object) -> None:
        """A pin holds nothing that needs releasing."""

    def __repr__(self) -> str:
        _, version, moment = self._query
        state = f" in version {version}" if version else f" as of {moment}" if moment else ""
        return f"<lookupd.Table {self.name!r}{state}>"

    def __len__(self) -> int:
        return self._shape().rows

    def __iter__(self) -> Iterator[Any]:
        """The keys. A composite one is a tuple."""
        table = self.pinned()
        if not (names := table.key_columns):
            raise TypeError(f"the table {self.name!r} has ranges and no keys; use rows()")
        pieces = table._pieces(*table._scan(names, with_types=False))
        return itertools.chain.from_iterable(
            zip(*lists) if len(lists) > 1 else lists[0] for lists in pieces)

    def __getitem__(self, key: Any) -> Any:
        value = self.get(key, _MISSING)
        if value is _MISSING:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key, _MISSING) is not _MISSING

    def get(self, key: Any, default: Any = None, *, column: str | None = None,
            columns: Sequence[str] | None = None, at: Any = None) -> Any:
        """The table's `value`, else its row; or what `column` or `columns` names."""
        if type(key) in (str, int) and columns is None and at is None:
            wanted = ((column, AS_STORED, None),)
            return pool.run(self._client._settings, lambda c: c.lists_look_up(
                self._query, wanted, (key,), False, None, spelling.decode, default))[0][0]
        if isinstance(spelling.unwrap(key), list):
            raise TypeError("give one key; lookup() takes many")
        key_columns = functools.cache(lambda: self.key_columns)
        if spelling.keys_json([key], None, key_columns) == ("null",):
            return default
        return self._look_up_keys(KeyList((key,), at, key_columns), column,
                                  _columns(column, columns), default, AS_STORED)[0]

    def lookup(self, keys: Any, *, column: str | None = None, columns: Sequence[str] | None = None,
               default: Any = None, at: Any = None, as_text: bool = False) -> Any:
        """A list for a list, and for a pandas, Polars or Arrow column one of that kind.

        A miss gives `default`, and a null key gives null. A list among the keys gives a list. With
        `columns`, or from a table without `value`, a list holds dictionaries and a column gives a
        frame. `at` is one point or one for each key. `as_text` gives cells as they are spelled.
        """
        columns = _columns(column, columns)
        if kind := frames.kind_of(keys):
            return self._look_up_column(kind, column, columns, default, at, as_text)
        listed = KeyList(_sequence(keys, "keys"), at, lambda: self.key_columns)
        return self._look_up_keys(listed, column, columns, default, TEXT if as_text else AS_STORED)

    def _look_up_keys(self, listed: KeyList, column: str | None, columns: Sequence[str] | None,
                      default: Any, form: int) -> list[Any]:
        if columns is None:
            return listed.nest(self._look_up_list(listed, [Wanted(column, form)], default)[0])
        lists = self._look_up_list(listed, [Wanted(name, form) for name in columns], _MISSING)
        return listed.nest([
            None if is_null else default if row[0] is _MISSING else dict(zip(columns, row))
            for is_null, row in zip(listed.nulls(), zip(*lists))])

    def _look_up_list(self, keys: KeyList, wanted: list[Wanted], missing: Any) -> list[list[Any]]:
        return self._run(lambda c: c.lists_look_up(self._query, tuple(wanted), keys.texts,
                                                   keys.in_json, keys.points, spelling.decode,
                                                   missing))

    def _look_up_column(self, kind: frames.Arrow, column: str | None, columns: Sequence[str] | None,
                        default: Any, at: Any, as_text: bool) -> Any:
        described = self._shape(with_types=not as_text)
        if columns is None and column is None and (column := described.value) is None:
            columns = described.names[described.key_count:] or described.names
        if columns is None:
            assert column is not None
            wanted = described.want([column], lambda _: default)
        else:
            wanted = described.want(columns, default.get if isinstance(default, Mapping)
                                    else lambda _: default)
        table = self._in_version(described.version)
        lists = table._look_up_arrow(kind, wanted, at)
        if lists is None:
            lists = table._look_up_objects(kind, wanted, at)
        results = [frames.Result(str(one.name), one.type, cells)
                   for one, cells in zip(wanted, lists)]
        return kind.column(results[0]) if columns is None else kind.frame(results)

    def _look_up_arrow(self, kind: frames.Arrow, wanted: list[Wanted], at: Any,
                       reverse: bool = False) -> list[Any] | None:
        """None if the keys are not to be had in Arrow's form."""
        if (keys := kind.export()) is None:
            return None
        at_kind = frames.kind_of(at)
        points = at_kind and at_kind.export()
        if at is not None and points is None:
            points = list(spell_points(at, len(kind.keys) if is_many(at) else 1))
        return self._run(lambda c: c.arrow_look_up(self._query, tuple(wanted), keys, points,
                                                   reverse))

    def _look_up_objects(self, kind: frames.Arrow, wanted: list[Wanted], at: Any) -> list[Any]:
        listed = KeyList(tuple(kind.objects()), at, lambda: self.key_columns)
        defaults = (one.default_object() for one in wanted)
        return [listed.nest([default if cell is _MISSING else cell for cell in cells])
                for default, cells in zip(defaults, self._look_up_list(listed, wanted, _MISSING))]

    def lookup_json(self, keys: Iterable[str], *, column: str | None = None,
                    default: str | None = None, keep_missing: bool = False) -> list[str]:
        """Keys and answers as JSON texts, like the elements of a batch over HTTP."""
        texts = _sequence(keys, "keys")
        return self._run(lambda c: c.lists_look_up_json(self._query, column, texts, default,
                                                        keep_missing))

    def reverse(self, values: Any) -> Any:
        """The sorted list of the keys that have each value; for one value, that one's list."""
        kind, wanted = frames.kind_of(values), [Wanted(None, TEXT)]
        if kind is None and (isinstance(values, (str, bytes)) or not isinstance(values, Iterable)):
            return self.reverse([values])[0]
        if kind and (lists := self._look_up_arrow(kind, wanted, None, reverse=True)):
            return kind.column(frames.Result("keys", TEXT, lists[0]))
        nested = kind.objects() if kind else list(_sequence(values, "values"))
        texts = tuple(spelling.flatten(nested))
        if not spelling.PLAIN.issuperset(map(type, texts)):
            texts = tuple(map(spelling.as_text, texts))
        found = self._run(lambda c: c.lists_reverse(self._query, tuple(wanted), texts))
        cells = spelling.nest_like(nested, iter(found))
        return kind.column(frames.Result("keys", JSON, cells)) if kind else cells

    def _scan(self, columns: Sequence[str] | None,
              with_types: bool) -> tuple[Connection, tuple[Wanted, ...]]:
        """A scan keeps a connection to itself, and ends with it."""
        described = self._shape(with_types)
        names = described.names if columns is None else _names(columns)
        wanted = tuple(described.want(names, lambda _: None) if with_types
                       else (Wanted(name, AS_STORED) for name in names))
        connection = pool.connect(self._client._settings)
        connection.scan((self.name, described.version, None), wanted)
        return connection, wanted

    def rows(self, columns: Sequence[str] | None = None) -> Iterator[dict[str, Any]]:
        """Streams one version, in no particular order."""
        connection, wanted = self._scan(columns, with_types=False)
        names = [str(one.name) for one in wanted]
        return (dict(zip(names, row))
                for lists in self._pieces(connection, wanted) for row in zip(*lists))

    def _pieces(self, connection: Connection,
                wanted: tuple[Wanted, ...]) -> Iterator[list[list[Any]]]:
        while (lists := connection.lists_scan_next(self._query, wanted, spelling.decode))[0]:
            yield lists

    def _frame(self, kind: frames.Arrow, columns: Sequence[str] | None,
               through_arrow: bool = True) -> Any:
        connection, wanted = self._scan(columns, with_types=True)
        lists: list[Any]
        if through_arrow:
            lists = connection.arrow_scan_rest(self._query, wanted)
        else:
            pieces = list(self._pieces(connection, wanted))
            lists = [[cell for piece in pieces for cell in piece[i]] for i in range(len(wanted))]
        return kind.frame([frames.Result(str(one.name), one.type, cells)
                           for one, cells in zip(wanted, lists)])

    def to_arrow(self, columns: Sequence[str] | None = None) -> Any:
        """All rows, as a pyarrow Table."""
        return self._frame(frames.Arrow(), columns)

    def to_polars(self, columns: Sequence[str] | None = None) -> Any:
        """All rows, as a Polars DataFrame."""
        return self._frame(frames.Polars(), columns)

    def to_pandas(self, columns: Sequence[str] | None = None) -> Any:
        """All rows, as a pandas DataFrame."""
        kind = frames.Pandas()
        return self._frame(kind, columns, kind.has_arrow)
