"""Adds looked-up columns to Spark DataFrames.

    lookups = Lookups()
    named = lookups.with_column(sales, "names", table="eshop_sku", key="basket")

The driver pins each table once. Every executor then reads that version from the daemon beside it, a
batch at a time. Keys and values cross into Python as text, so Spark does all the typing.
"""
from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import socket
from typing import Callable, Iterator, Mapping

import pandas  # type: ignore[import]
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import ArrayType, IntegralType, StringType

import lookupd


class LookupFailed(Exception):
    """The daemon gave no answer. A miss is not a failure."""


@dataclasses.dataclass(frozen=True)
class Sidecar:
    """How a process finds its daemon. What is left out comes from that process's environment."""

    url: str | None = None  # else LOOKUP_URL, else loopback
    token_file: str | None = None  # else LOOKUP_TOKEN_FILE, else LOOKUP_TOKEN holds the token
    timeout: float = 30
    retry: float = 60  # seconds to wait for a daemon that is loading, catching up or restarting
    ca_file: str | None = None  # for https://; else LOOKUP_CA_FILE, else the system's certificates
    cert_file: str | None = None  # a client certificate; else LOOKUP_CERT_FILE
    key_file: str | None = None  # its key; else LOOKUP_KEY_FILE


@contextlib.contextmanager
def _opened(sidecar: Sidecar, table: str, version: str | None) -> Iterator[lookupd.Table]:
    """A failure names the host, which Spark's report of it does not."""
    try:
        yield lookupd.Client(**dataclasses.asdict(sidecar)).table(table, version=version)
    except lookupd.Error as error:
        url = sidecar.url or os.environ.get("LOOKUP_URL") or "http://127.0.0.1:7070"
        # liblookup refuses a URL with these in it, since they may bring a secret.
        place = "" if set(url) & set("@?#") else f" at {url}"
        wanted = f"version {version} of {table}" if version else table
        raise LookupFailed(f"lookupd{place} on {socket.gethostname()} cannot serve {wanted}: "
                           f"{str(error).removeprefix(f'{url}: ')}") from None


def _elements(array: str) -> Iterator[str]:
    """The elements of a compact JSON array as they are spelled, which keeps numbers exact."""
    decoder = json.JSONDecoder(parse_int=str)
    start = 1
    while start < len(array) and array[start] != "]":
        end = decoder.raw_decode(array, start)[1]
        yield array[start:end]
        start = end + (array[end] == ",")


def _as_text(value: str, depth: int) -> str:
    """Quotes what is no string at that depth of arrays, which Spark would respell otherwise."""
    if value == "null" or value.startswith('"'):
        return value
    if depth == 0:
        return json.dumps(value)
    return f"[{','.join(_as_text(element, depth - 1) for element in _elements(value))}]"


def _json_answers(table: lookupd.Table, keys: pandas.Series, column: str | None,
                  default: str | None, keep_missing: bool, text_depth: int | None) -> pandas.Series:
    """Takes and gives JSON arrays of one element, the form in which Spark converts any type."""
    distinct = keys.unique()
    answers = table.lookup_json([key[1:-1] for key in distinct], column=column, default=default,
                                keep_missing=keep_missing)
    if text_depth is not None:
        answers = [_as_text(answer, text_depth) for answer in answers]
    return keys.map({key: f"[{answer}]" for key, answer in zip(distinct, answers)})


def _answer_column(keys: Column, sidecar: Sidecar, name: str, version: str,
                   answer: Callable[[lookupd.Table, pandas.Series], pandas.Series]) -> Column:
    def ask(batches: Iterator[pandas.Series]) -> Iterator[pandas.Series]:
        with _opened(sidecar, name, version) as table:
            for batch in batches:
                yield answer(table, batch)

    return functions.pandas_udf(ask, "string")(keys)


class Lookups:
    """The lookups of one job: each table keeps the version that it had at its first use."""

    def __init__(self, executors: Sidecar = Sidecar(), driver: Sidecar | None = None,
                 versions: Mapping[str, str] | None = None) -> None:
        self._executors = executors
        self._driver = driver or executors
        self._versions = dict(versions or {})

    def version(self, table: str) -> str:
        if table not in self._versions:
            with _opened(self._driver, table, None) as opened:
                self._versions[table] = opened.version
        return self._versions[table]

    def _has_value(self, table: str) -> bool:
        with _opened(self._driver, table, self.version(table)) as opened:
            return opened.value_column is not None

    def with_column(self, frame: DataFrame, name: str, *, table: str, key: str | Column,
                    column: str | None = None, default: str | None = None,
                    keep_missing: bool = False, value_type: str = "string") -> DataFrame:
        """An array as `key` gives an array. A struct is a composite key, by column name."""
        if default is not None and keep_missing:
            raise ValueError("give default or keep_missing, not both")
        place = (self._executors, table, self.version(table))
        key_type = frame.select(key).schema[0].dataType
        # A plain type is cast from text, since that is what the cells of a CSV table are.
        nested = "<" in value_type

        # The usual case needs no JSON, and no Python object for each key.
        if (isinstance(key_type, (StringType, IntegralType)) and not nested and not keep_missing
                and (column is not None or self._has_value(table))):
            keys = (functions.col(key) if isinstance(key, str) else key).cast("string")
            answers = _answer_column(keys, *place, lambda opened, batch: opened.lookup(
                batch, column=column, default=default, as_text=True))
            return frame.withColumn(name, answers.cast(value_type))

        depth = int(isinstance(key_type, ArrayType))

        def shaped(element_type: str) -> str:
            return f"array<{element_type}>" if depth else element_type

        keys = functions.to_json(functions.array(key), {"ignoreNullFields": "false"})
        answers = _answer_column(keys, *place, lambda opened, batch: _json_answers(
            opened, batch, column, default, keep_missing, None if nested else depth))
        schema = f"array<{shaped(value_type if nested else 'string')}>"
        values = functions.from_json(answers, schema, {"mode": "FAILFAST"})
        return frame.withColumn(name, values[0].cast(shaped(value_type)))
