"""Keys that are Python objects, made ready for the native part."""
from __future__ import annotations

import functools
import itertools
from typing import Any, Callable, Iterator, Sequence

from lookupd import frames, spelling


def is_many(at: object) -> bool:
    return frames.kind_of(at) is not None or isinstance(spelling.unwrap(at), (list, tuple))


def spell_points(at: Any, count: int) -> tuple[str | None, ...]:
    if not is_many(at):
        return (spelling.as_text(at),) * count
    kind = frames.kind_of(at)
    points = tuple(map(spelling.as_text, kind.objects() if kind else at))
    if len(points) != count:
        raise ValueError("at must be one point, or have one for each key")
    return points


class KeyList:
    """`texts` has the keys out of their lists: as they are if all are plain, else in JSON."""

    def __init__(self, keys: tuple[Any, ...], at: Any,
                 key_columns: Callable[[], Sequence[str]]) -> None:
        self._keys = self.texts = keys
        self.points = None if at is None else spell_points(at, len(keys))
        self.in_json = False
        if spelling.PLAIN.issuperset(map(type, keys)):
            return
        self.texts = tuple(spelling.flatten(keys))
        if self.points and self.texts is not keys:
            self.points = tuple(point for point, key in zip(self.points, keys)
                                for _ in spelling.flatten([key]))
        if not spelling.PLAIN.issuperset(map(type, self.texts)):
            self.texts = spelling.keys_json(self.texts, self.points, functools.cache(key_columns))
            self.in_json, self.points = True, None

    def nulls(self) -> Iterator[bool]:
        null = "null" if self.in_json else None
        return (key == null or point is None
                for key, point in zip(self.texts, self.points or itertools.repeat("")))

    def nest(self, answers: list[Any]) -> list[Any]:
        """Puts an answer for each of `texts` into lists like those of the keys."""
        if self.texts is self._keys:
            return answers
        return spelling.nest_like(self._keys, iter(answers))
