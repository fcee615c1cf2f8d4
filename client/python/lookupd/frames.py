"""The columns of pandas, Polars and pyarrow. A library is imported only once it has been used."""
from __future__ import annotations

import dataclasses
import importlib
import importlib.util
import sys
from typing import Any

from lookupd import shape, spelling
from lookupd._native import objects_of_json


@dataclasses.dataclass
class Result:
    """One column of answers: Arrow's capsules, which can be taken once, or else a list."""

    name: str
    type: int
    cells: Any

    def __arrow_c_array__(self, requested_schema: object = None) -> Any:
        return self.cells


def _is_instance(value: object, library: str, *kinds: str) -> bool:
    module = sys.modules.get(library)
    return any(isinstance(value, getattr(module, kind, ())) for kind in kinds)


class Arrow:
    """pyarrow's columns, and those of any library that is not named below."""

    def __init__(self, keys: Any = None) -> None:
        self.keys = keys

    def export(self) -> object:
        """The keys' capsules, or None if they can only be had as Python objects."""
        if hasattr(self.keys, "__arrow_c_array__"):
            return self.keys.__arrow_c_array__()
        return self.keys.__arrow_c_stream__()

    def objects(self) -> list[Any]:
        pyarrow = importlib.import_module("pyarrow")
        return list(pyarrow.chunked_array(self.keys).to_pylist())

    def column(self, result: Result) -> Any:
        pyarrow = importlib.import_module("pyarrow")
        array = pyarrow.array(result)
        return array if hasattr(self.keys, "__arrow_c_array__") else pyarrow.chunked_array([array])

    def frame(self, results: list[Result]) -> Any:
        pyarrow = importlib.import_module("pyarrow")
        return pyarrow.table([pyarrow.array(result) for result in results],
                             names=[result.name for result in results])


class Polars(Arrow):
    def objects(self) -> list[Any]:
        return list(self.keys.to_list())

    def column(self, result: Result) -> Any:
        series = importlib.import_module("polars").Series(result)
        return series.alias(getattr(self.keys, "name", result.name))

    def frame(self, results: list[Result]) -> Any:
        return importlib.import_module("polars").DataFrame(
            [Polars().column(result) for result in results])


class Pandas(Arrow):
    def __init__(self, keys: Any = None) -> None:
        super().__init__(keys)
        self.pandas = importlib.import_module("pandas")
        self.is_frame = isinstance(keys, self.pandas.DataFrame)
        self.is_index = isinstance(keys, self.pandas.Index)
        self.index = keys if self.is_index else getattr(keys, "index", None)
        self.has_arrow = importlib.util.find_spec("pyarrow") is not None

    def export(self) -> object:
        if not self.has_arrow or isinstance(self.keys, self.pandas.MultiIndex):
            return None
        pyarrow = importlib.import_module("pyarrow")
        columns = [part for _, part in self.keys.items()] if self.is_frame else [self.keys]
        # pyarrow would guess one type for them all, and make a list of a tuple.
        if any(part.dtype == object and self.pandas.api.types.infer_dtype(part) != "string"
               for part in columns):
            return None
        try:
            arrays = [pyarrow.array(part, from_pandas=True) for part in columns]
        except (pyarrow.ArrowException, TypeError):
            return None
        return Arrow(pyarrow.table(arrays, names=list(map(str, self.keys.columns)))
                     if self.is_frame else arrays[0]).export()

    def objects(self) -> list[Any]:
        return list(self.keys.to_dict("records") if self.is_frame else self.keys.tolist())

    def _dtype(self, kind: int) -> Any:
        if kind == shape.TEXT:
            default = self.pandas.Series([""]).dtype  # object before pandas 3
            return self.pandas.StringDtype("pyarrow" if self.has_arrow else "python") \
                if default == object else default
        return {shape.INT64: self.pandas.Int64Dtype(), shape.DOUBLE: self.pandas.Float64Dtype(),
                shape.BOOLEAN: self.pandas.BooleanDtype()}.get(kind, object)

    def _values(self, result: Result) -> Any:
        dtype, cells = self._dtype(result.type), result.cells
        if isinstance(cells, list):
            has_lists = any(isinstance(cell, list) for cell in cells)
            return self.pandas.Series(cells, dtype=object if has_lists else dtype).array
        pyarrow = importlib.import_module("pyarrow")
        array = pyarrow.array(result)
        if isinstance(getattr(self.keys, "dtype", None), self.pandas.ArrowDtype):
            return self.pandas.arrays.ArrowExtensionArray(array)
        if dtype is object:
            cells = objects_of_json(array.to_pylist(), spelling.decode)
        elif pyarrow.types.is_large_list(array.type):
            cells = array.to_pylist()
        else:
            return dtype.__from_arrow__(array)
        return self.pandas.Series(cells, dtype=object).array

    def _series(self, result: Result, name: object) -> Any:
        values = self._values(result)
        return self.pandas.Series(values, self.index, values.dtype, name, copy=False)

    def column(self, result: Result) -> Any:
        series = self._series(result, result.name if self.is_frame else self.keys.name)
        return self.pandas.Index(series, tupleize_cols=False) if self.is_index else series

    def frame(self, results: list[Result]) -> Any:
        return self.pandas.DataFrame({result.name: self._series(result, None)
                                      for result in results}, self.index, copy=False)


def kind_of(keys: object) -> Arrow | None:
    if _is_instance(keys, "pandas", "Series", "DataFrame", "Index"):
        return Pandas(keys)
    if _is_instance(keys, "polars", "Series", "DataFrame"):
        return Polars(keys)
    if hasattr(keys, "__arrow_c_array__") or hasattr(keys, "__arrow_c_stream__"):
        return Arrow(keys)
    if _is_instance(keys, "polars", "Expr", "LazyFrame"):
        raise TypeError("give a Series; in an expression, use map_batches(table.lookup)")
    return None
