"""Finding the daemon."""
from __future__ import annotations

import datetime
import os
from typing import Any

from lookupd import pool
from lookupd.table import Table

Path = str | os.PathLike[str] | None


def _setting(given: Path, variable: str) -> str | None:
    return os.fspath(given) if given else os.environ.get(variable) or None


def _milliseconds(seconds: float | None) -> int:
    """liblookup takes 0 for its default, and a negative number for none."""
    return max(1, round(min(seconds * 1000, 2**31 - 1))) if seconds and seconds > 0 else -1


class Client:
    """A daemon. It connects on first use, and may be shared by threads, forked and pickled.

    What is left out comes from the environment: LOOKUP_URL (else http://127.0.0.1:7070),
    LOOKUP_TOKEN_FILE or LOOKUP_TOKEN, LOOKUP_CA_FILE, LOOKUP_CERT_FILE and LOOKUP_KEY_FILE. A
    process that unpickles a client takes those from its own.

    `timeout` is how many seconds the daemon may stay silent, or None. `retry` is how many to wait
    for one that is loading or restarting.
    """

    def __init__(self, url: str | None = None, token: str | None = None, token_file: Path = None,
                 ca_file: Path = None, cert_file: Path = None, key_file: Path = None,
                 timeout: float | None = 30, retry: float = 10) -> None:
        self._arguments = (url, token, token_file, ca_file, cert_file, key_file, timeout, retry)
        self._settings = pool.Settings(
            _setting(url, "LOOKUP_URL"), _setting(token, "LOOKUP_TOKEN"),
            None if token and not token_file else _setting(token_file, "LOOKUP_TOKEN_FILE"),
            _setting(ca_file, "LOOKUP_CA_FILE"), _setting(cert_file, "LOOKUP_CERT_FILE"),
            _setting(key_file, "LOOKUP_KEY_FILE"), _milliseconds(timeout), _milliseconds(retry),
            os.environ.get("LOOKUP_TRANSPORT"))

    def table(self, name: str, *, version: str | None = None,
              as_of: datetime.datetime | str | None = None) -> Table:
        """The table as it is being served, or else in one version, or as it was at a moment."""
        if version is not None and as_of is not None:
            raise ValueError("give version or as_of, not both")
        moment = as_of.isoformat() if isinstance(as_of, datetime.datetime) else as_of
        return Table(self, (name, version, moment))

    def close(self) -> None:
        """Closes the connections to this daemon. A later call opens a new one."""
        pool.close(self._settings)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Client], tuple[Any, ...]]:
        return type(self), self._arguments
