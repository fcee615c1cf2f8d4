from typing import Any, Callable

RELEASE: str

# The table, and its version or moment.
Query = tuple[str, str | None, str | None]
# For each column its name, its type, and the text of its default.
Wanted = tuple[tuple[str | None, int, str | None], ...]
Texts = tuple[str | int | None, ...]
Decode = Callable[[str], Any]


def objects_of_json(texts: list[Any], decode: Decode, /) -> list[Any]: ...


class Connection:
    def __init__(self, url: str | None, token: str | None, token_file: str | None,
                 ca_file: str | None, cert_file: str | None, key_file: str | None,
                 timeout_ms: int, retry_ms: int, miss_mark: str, /) -> None: ...

    def pin(self, query: Query, /) -> tuple[str, bool]: ...

    def describe(self, query: Query, with_types: bool,
                 /) -> tuple[str, int, list[tuple[str, int]], int, int]: ...

    def scan(self, query: Query, columns: Wanted, /) -> None: ...

    def lists_look_up(self, query: Query, columns: Wanted, keys: Texts, in_json: bool,
                      points: Texts | None, decode: Decode, missing: object,
                      /) -> list[list[Any]]: ...

    def lists_look_up_json(self, query: Query, column: str | None, keys: tuple[str, ...],
                           default: str | None, keep_missing: bool, /) -> list[str]: ...

    def lists_reverse(self, query: Query, columns: Wanted, values: Texts,
                      /) -> list[list[str] | None]: ...

    def lists_scan_next(self, query: Query, columns: Wanted, decode: Decode,
                        /) -> list[list[Any]]: ...

    def arrow_look_up(self, query: Query, columns: Wanted, keys: object, points: object,
                      reverse: bool, /) -> list[tuple[object, object]]: ...

    def arrow_scan_rest(self, query: Query, columns: Wanted, /) -> list[tuple[object, object]]: ...
