"""Calls liblookup through tests/tools/library_shell.c."""
import io
import json
import pathlib
import re
import types

import pytest

from support.daemon import BUILD


class Library:
    """One process with one client."""

    def __init__(self, conversation):
        conversation.process.stdout = io.BufferedReader(conversation.process.stdout)
        self.conversation = conversation
        self.pid = conversation.process.pid

    def call(self, call, **arguments):
        """Gives status, error, version, local and result."""
        line = self.conversation.say(json.dumps({"call": call, **arguments}))
        assert line, self.conversation.end()
        return types.SimpleNamespace(**json.loads(line))

    def ok(self, call, **arguments):
        answer = self.call(call, **arguments)
        assert answer.status == "ok", answer
        return answer.result

    def get(self, table, key, **arguments):
        """The text of a value that must be read in process."""
        answer = self.call("batch", table=table, keys=[key], **arguments)
        assert answer.status == "ok" and answer.local, answer
        return answer.result[0][1]

    def pin(self, table):
        answer = self.call("pin", table=table)
        assert answer.status == "ok", answer
        return answer.version

    def read_scan(self, columns, most):
        """The rest of the scan in progress, as rows of cells."""
        rows = []
        while (piece := self.ok("next", most=most, columns=columns))[0]:
            assert piece[0] <= most
            rows += [[cells[i] for cells in piece[1:]] for i in range(piece[0])]
        return rows

    def mappings(self, pid=None):
        """The lines of /proc/PID/maps for what the daemon has shared."""
        maps = pathlib.Path(f"/proc/{pid or self.pid}/maps").read_text()
        return re.findall(r"^.*(?:memfd:lookupd|/state/).*$", maps, re.M)


@pytest.fixture
def library(converse):
    """library(url, token, over_http=False). Each process must end cleanly."""
    started = []

    def start(url, *token, over_http=False, wrapper=()):
        transport = ["LOOKUP_TRANSPORT=http"] if over_http else ["-u", "LOOKUP_TRANSPORT"]
        started.append(Library(converse(*wrapper, "env", *transport,
                                        BUILD / "tests/tools/library_shell", url, *token)))
        return started[-1]

    yield start
    for one in started:
        status, out, err = one.conversation.end()
        # In a child, LeakSanitizer remarks on the threads that stayed with the parent.
        err = re.sub(r"==\d+==Running thread \d+ was not suspended.*\n", "", err)
        assert (status, out, err) == (0, "", ""), (status, out, err)
