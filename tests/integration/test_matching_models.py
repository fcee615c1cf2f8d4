"""Tables whose keys match more than themselves, against small models, as they change."""
import json
import random

import pytest

from support.daemon import replace_file
from support.matching import KINDS

DELETE_WHEN = {"column": "op", "values": ["D"]}


class Table:
    """The rows of a random table, as own key: (cells, value)."""

    def __init__(self, kind, seed):
        self.kind, self.rng, self.rows, self.made = KINDS[kind], random.Random(seed), {}, 0

    def add(self, count):
        lines = []
        for _ in range(count):
            key, cells = self.kind.row(self.rng)
            self.made += 1
            # A large base keeps the layers above it from being merged into it.
            padding = self.rng.getrandbits(1024 if count > 100 else 8)
            self.rows[key] = cells, f"value {self.made} {padding:x}"
            lines.append(self.line(*self.rows[key], "U"))
        return lines

    def remove(self, count):
        keys = self.rng.sample(list(self.rows), count)
        return [self.line(*self.rows.pop(key), "D") for key in keys]

    def line(self, cells, value, op):
        return ",".join([*cells, value, op]) + "\n"

    def text(self, lines=None):
        lines = lines or [self.line(*row, "U") for row in self.rows.values()]
        return self.line(self.kind.columns, "v", "op") + "".join(lines)

    def settings(self, source, **more):
        return {"source": source, "value": "v", "poll": "1h", "on_duplicate": "last",
                "delete_when": DELETE_WHEN, **self.kind.settings, **more}

    def check(self, *daemons):
        values = {key: value for key, (_, value) in self.rows.items()}
        sent, meant = zip(*(self.kind.question(self.rng) for _ in range(100)))
        expected = [self.kind.answer(values, question) for question in meant]
        assert any(expected)
        for daemon in daemons:
            assert list(zip(sent, daemon.batch("t", sent))) == list(zip(sent, expected))
            status = daemon.status("t")
            assert (status["rows"], status["unreadable_keys"]) == (len(values), 0)


@pytest.mark.parametrize("number, kind", enumerate(KINDS))
def test_a_folder_that_grows_answers_like_its_model(start_daemon, tmp_path, number, kind):
    table = Table(kind, f"grows {kind}")
    replace_file(tmp_path / "t/0.csv", table.text(table.add(600)))
    (tmp_path / "place").mkdir()
    residences = ["memory", "disk"][::1 if number % 2 else -1]
    daemon = start_daemon({"t": table.settings("t", serve_from=residences[0], publish="place")})
    follower = start_daemon({"t": {"follow": "place", "serve_from": residences[1]}})
    most_layers = 0
    for step in range(1, 7):
        status = daemon.reload("t")
        assert status["error"] is None, status
        follower.wait_for_status("t", lambda theirs: theirs["version"] == status["version"])
        most_layers = max(most_layers, status["layers"])
        table.check(daemon, follower)
        replace_file(tmp_path / f"t/{step}.csv", table.text(table.remove(6) + table.add(3)))
    assert most_layers > 1
    daemon.reload("t")
    daemon.restart()
    table.check(daemon)


@pytest.mark.parametrize("kind", KINDS)
def test_a_replaced_file_answers_and_differs_by_own_keys(start_daemon, tmp_path, kind):
    table = Table(kind, f"replaced {kind}")
    table.add(400)
    replace_file(tmp_path / "t.csv", table.text())
    daemon = start_daemon({"t": table.settings("t.csv")})
    for _ in range(4):
        before, earlier = daemon.status("t")["version"], dict(table.rows)
        table.remove(10)
        table.add(4)
        replace_file(tmp_path / "t.csv", table.text())
        version = daemon.reload("t")["version"]
        table.check(daemon)
        response = daemon.get("/v1/tables/t/diff", **{"from": before})
        changes = [line["change"] for line in map(json.loads, response.text.splitlines())
                   if "change" in line]
        assert [changes.count(change) for change in ("removed", "added", "changed")] == [
            len(earlier.keys() - table.rows.keys()), len(table.rows.keys() - earlier.keys()),
            sum(table.rows.get(key, row) != row for key, row in earlier.items())]
    assert daemon.reload("t", clean="true")["version"] == version
    table.check(daemon)
