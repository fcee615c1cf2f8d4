"""What a call raises when it gets no answer. A miss is an answer."""
from typing import NoReturn


class Error(Exception):
    """The base of the others."""


class BadRequest(Error):
    """A wrong setting, column or key."""


class Denied(Error):
    """The token is missing or wrong."""


class NoTable(Error):
    """The daemon has no table of that name."""


class VersionGone(Error):
    """The daemon does not have that version or moment."""


class TooLarge(Error):
    """Past one of the daemon's limits."""


class Unavailable(Error):
    """The table is still loading, or the daemon overloaded, after the retries."""


class Unreachable(Unavailable):
    """No connection, or a broken one."""


class TimedOut(Unavailable):
    """The daemon stayed silent."""


class BadAnswer(Error):
    """What came back was not what lookupd sends."""


# By the values of enum lookup_status.
_BY_STATUS = {1: BadRequest, 2: Denied, 3: NoTable, 4: VersionGone, 5: TooLarge, 6: Unavailable,
              7: Unreachable, 8: TimedOut, 10: BadAnswer}


def raise_status(status: int, message: bytes) -> NoReturn:
    """Called by the native part."""
    raise _BY_STATUS.get(status, Error)(message.decode(errors="replace"))
