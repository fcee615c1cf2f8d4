"""docs/tutorial.md runs as printed, in one shell, except that its servers get other addresses."""
import contextlib
import os
import pathlib
import re
import signal
import subprocess

import pytest

from support.daemon import BUILD, DEADLINE, ROOT, conda_program, free_port, need

pytestmark = pytest.mark.unsanitized

END_OF_STEP = "--- end of step ---"


def steps_of(page):
    """Each command or `sh` block with the output that the page shows. An `sh` block shows none."""
    for language, block in re.findall(r"^```(sh|console)\n(.*?)^```", page, re.S | re.M):
        if language == "sh":
            yield block, ""
        else:
            yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)


def pattern_of(shown):
    """An ellipsis stands for any part of its line or, on a line by itself, for any lines."""
    return "\n".join("(?s:.*)" if line == "…" else ".*".join(map(re.escape, line.split("…")))
                     for line in shown.strip().splitlines())


def run_script(script, folder, env):
    """What it printed. Servers that it leaves running are killed."""
    output = folder / "output"
    with open(output, "wb") as file, subprocess.Popen(
            ["bash", "-c", script], cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=file,
            stderr=file, start_new_session=True) as shell:
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(3 * DEADLINE)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    return output.read_text()


def test_the_tutorial(tmp_path):
    need((BUILD / "duckdb/lookupd.duckdb_extension").exists(),
         "the extension is not built: make duckdb")
    programs = [need(conda_program("duckdb", "duckdb", "duckdb-cli=1.5.1"), "install DuckDB"),
                need(conda_program("minio", "minio", "minio-server"), "install MinIO")]
    (tmp_path / "build").mkdir()
    for name in ("lookupd", "lookupctl", "duckdb"):
        (tmp_path / "build" / name).symlink_to(BUILD / name)
    (tmp_path / "bin").mkdir()
    for program in map(pathlib.Path, programs):
        (tmp_path / "bin" / program.name).symlink_to(program)

    # Other tests use 127.0.0.1 alone, so none of them can take a port on these addresses.
    page = (ROOT / "docs/tutorial.md").read_text()
    page = page.replace("127.0.0.1:9000", f"127.0.90.1:{free_port()}")
    page = page.replace("127.0.0.1:7070", f"127.0.70.1:{free_port()}")
    steps = list(steps_of(page))
    assert len(steps) > 20

    script = "".join(f"{command}\necho '{END_OF_STEP}'\n" for command, _ in steps)
    env = {**os.environ, "HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    printed = run_script(script, tmp_path, env).split(END_OF_STEP)
    for (command, shown), output in zip(steps, printed):
        assert re.fullmatch(pattern_of(shown), output.strip()), f"{command}\n{output}"
    assert len(printed) == len(steps) + 1, "the last of the steps that began did not end"
