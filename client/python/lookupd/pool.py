"""The process's connections, each lent to one call at a time.

Clients with the same settings share them. So a worker that is sent a table with every task keeps
its connection, and the tables that it has mapped, from one task to the next.
"""
from __future__ import annotations

import os
from typing import Callable, NamedTuple, TypeVar

from lookupd._native import Connection
from lookupd.errors import Denied

T = TypeVar("T")


class Settings(NamedTuple):
    url: str | None
    token: str | None
    token_file: str | None
    ca_file: str | None
    cert_file: str | None
    key_file: str | None
    timeout_ms: int
    retry_ms: int
    transport: str | None  # liblookup reads it from the environment itself


# Taking from a list and adding to it are atomic, so there is no lock for a fork to leave held.
# liblookup itself notices that a connection has come into a child process.
_idle: dict[Settings, list[Connection]] = {}


def connect(settings: Settings) -> Connection:
    return Connection(*settings[:-1], os.urandom(8).hex())


def run(settings: Settings, work: Callable[[Connection], T]) -> T:
    idle = _idle.setdefault(settings, [])
    try:
        connection, is_new = idle.pop(), False
    except IndexError:
        connection, is_new = connect(settings), True
    try:
        return work(connection)
    except Denied:
        # A new connection reads the token's file again, which may have been rotated.
        close(settings)
        if is_new or not settings.token_file:
            raise
    finally:
        idle.append(connection)
    return run(settings, work)


def close(settings: Settings) -> None:
    _idle.pop(settings, None)
