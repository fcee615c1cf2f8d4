"""Adds looked-up columns to Spark DataFrames.

    lookups = Lookups()
    named = lookups.with_column(sales, "names", table="eshop_sku", key="basket")

The driver pins each table once. Every executor then asks the daemon beside it for that version, a
batch at a time. Keys and values cross into Python as JSON text, so Spark does all the typing.
"""
from __future__ import annotations

import contextlib
import dataclasses
import http.client
import json
import os
import pathlib
import socket
import ssl
import time
import urllib.parse
from typing import Iterator, Mapping, Sequence

import pandas  # type: ignore[import]
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.types import ArrayType


class LookupFailed(Exception):
    """The daemon gave no answer. A miss is not a failure."""


class _TooLarge(LookupFailed):
    pass


@dataclasses.dataclass(frozen=True)
class Sidecar:
    """How a process finds its daemon. What is left out comes from that process's environment."""

    url: str | None = None  # else LOOKUP_URL, else loopback
    token_file: str | None = None  # else LOOKUP_TOKEN holds the token
    timeout: float = 30
    retry: float = 60  # seconds to wait for a daemon that is loading, catching up or restarting
    ca_file: str | None = None  # for https://; else LOOKUP_CA_FILE, else the system's certificates
    cert_file: str | None = None  # a client certificate; else LOOKUP_CERT_FILE
    key_file: str | None = None  # its key; else LOOKUP_KEY_FILE


def _tls_context(sidecar: Sidecar) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=sidecar.ca_file or os.environ.get("LOOKUP_CA_FILE"))
    if certificate := sidecar.cert_file or os.environ.get("LOOKUP_CERT_FILE"):
        context.load_cert_chain(certificate, sidecar.key_file or os.environ.get("LOOKUP_KEY_FILE"))
    return context


def _token(sidecar: Sidecar) -> str:
    """The daemon's own file will do, which holds several tokens during a rotation."""
    if not sidecar.token_file:
        return os.environ.get("LOOKUP_TOKEN", "").strip()
    text = pathlib.Path(sidecar.token_file).read_text("utf-8-sig").strip()
    lines = (line.strip() for line in text.split("\n"))
    return next((line for line in lines if line and not line.startswith("#")), text)


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class _Client:
    def __init__(self, sidecar: Sidecar, table: str, options: Mapping[str, str]) -> None:
        url = sidecar.url or os.environ.get("LOOKUP_URL") or "http://127.0.0.1:7070"
        parts = urllib.parse.urlsplit(url)
        self._connection: http.client.HTTPConnection
        if parts.scheme == "unix":
            self._connection = _UnixConnection(url.removeprefix("unix:"), sidecar.timeout)
        elif parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise LookupFailed("the daemon's URL must be http://HOST:PORT, https://HOST:PORT or "
                               "unix:PATH")
        elif parts.scheme == "https":
            self._connection = http.client.HTTPSConnection(parts.netloc, timeout=sidecar.timeout,
                                                           context=_tls_context(sidecar))
        else:
            self._connection = http.client.HTTPConnection(parts.netloc, timeout=sidecar.timeout)
        token = _token(sidecar)
        if not token.isprintable():
            raise LookupFailed("the token must be one line of text")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._retry = sidecar.retry
        query = urllib.parse.urlencode(options, quote_via=urllib.parse.quote)
        self._target = f"/v1/lookup/{urllib.parse.quote(table, safe='')}?{query}"
        version = f"version {options['version']} of " if "version" in options else ""
        self._failure = f"lookupd at {url} on {socket.gethostname()} cannot serve {version}{table}"

    def close(self) -> None:
        self._connection.close()

    def post(self, keys: Sequence[str]) -> tuple[str, str]:
        """The answer to keys in JSON, and the version that gave it."""
        body = f"[{','.join(keys)}]".encode()
        deadline, pause = time.monotonic() + self._retry, 0.05
        while True:
            try:
                self._connection.request("POST", self._target, body, self._headers)
                response = self._connection.getresponse()
                status, text = response.status, response.read().decode(errors="replace")
            except ssl.SSLCertVerificationError as error:
                raise LookupFailed(f"{self._failure}: {error}") from None
            except (OSError, http.client.HTTPException) as error:
                self.close()
                status, text = 503, repr(error)
            if status == 200 and "Lookup-Version" in response.headers:
                return text, response.headers["Lookup-Version"]
            if status != 503 or time.monotonic() + pause > deadline:
                kind = _TooLarge if status == 413 else LookupFailed
                raise kind(f"{self._failure}: {text[:1000]}")
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def answers(self, keys: Sequence[str]) -> list[str]:
        """One JSON text for each key, in as many requests as the daemon's limits need."""
        try:
            return list(_elements(self.post(keys)[0]))
        except _TooLarge:
            if len(keys) < 2:
                raise
        half = len(keys) // 2
        return self.answers(keys[:half]) + self.answers(keys[half:])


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


def _answer_column(keys: Column, sidecar: Sidecar, table: str, options: dict[str, str],
                   text_depth: int | None) -> Column:
    """Takes and gives JSON arrays of one element, the form in which Spark converts any type."""
    def ask(batches: Iterator[pandas.Series]) -> Iterator[pandas.Series]:
        with contextlib.closing(_Client(sidecar, table, options)) as client:
            for batch in batches:
                distinct = batch.unique()
                answers = client.answers([key[1:-1] for key in distinct])
                if text_depth is not None:
                    answers = [_as_text(answer, text_depth) for answer in answers]
                yield batch.map({key: f"[{answer}]" for key, answer in zip(distinct, answers)})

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
            with contextlib.closing(_Client(self._driver, table, {})) as client:
                self._versions[table] = client.post([])[1]
        return self._versions[table]

    def with_column(self, frame: DataFrame, name: str, *, table: str, key: str | Column,
                    column: str | None = None, default: str | None = None,
                    keep_missing: bool = False, value_type: str = "string") -> DataFrame:
        """An array as `key` gives an array. A struct is a composite key, by column name."""
        if default is not None and keep_missing:
            raise ValueError("give default or keep_missing, not both")
        given = {"version": self.version(table), "column": column, "default": default,
                 "keep_missing": "true" if keep_missing else None}
        options = {option: value for option, value in given.items() if value is not None}
        depth = int(isinstance(frame.select(key).schema[0].dataType, ArrayType))

        def shaped(element_type: str) -> str:
            return f"array<{element_type}>" if depth else element_type

        # A plain type is cast from text, since that is what the cells of a CSV table are.
        nested = "<" in value_type
        keys = functions.to_json(functions.array(key), {"ignoreNullFields": "false"})
        answers = _answer_column(keys, self._executors, table, options, None if nested else depth)
        schema = f"array<{shaped(value_type if nested else 'string')}>"
        values = functions.from_json(answers, schema, {"mode": "FAILFAST"})
        return frame.withColumn(name, values[0].cast(shaped(value_type)))
