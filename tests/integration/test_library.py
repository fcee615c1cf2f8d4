"""liblookup, through a small program and through lookupctl."""
import re
import subprocess

import pytest

from support.client import SKUS, ctl, upload
from support.daemon import BUILD, DEADLINE, ROOT, replace_file

USER = BUILD / "tests/tools/library_user"
NO_TABLE, UNREACHABLE, CANCELLED, BAD_ANSWER = 103, 107, 109, 110
BUSY = (503, '{"error":{"code":"overloaded","message":"busy"}}')


def use(url, *arguments, input="", status=0):
    done = subprocess.run([USER, url, *arguments], input=input, capture_output=True, text=True,
                          timeout=DEADLINE)
    assert done.returncode == status, done.stderr
    return done.stdout.splitlines()


@pytest.mark.unsanitized
@pytest.mark.parametrize("library, option", [("liblookup-code.a", "-g"), ("liblookup.so", "-D")])
def test_exports_exactly_what_the_header_declares(library, option):
    symbols = subprocess.check_output(["nm", option, "--defined-only", BUILD / library], text=True)
    declared = re.findall(r"^(?!typedef)\w.*\b(lookup_\w+)\(",
                          (ROOT / "client/lookup.h").read_text(), re.M)
    assert sorted(re.findall(r"^\w+ \w (\S+)", symbols, re.M)) == sorted(declared)


@pytest.mark.unsanitized
@pytest.mark.parametrize("link", [[f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-llookup"],
                                  [f"{BUILD}/liblookup.a", "-lcurl"]], ids=["shared", "static"])
def test_the_program_in_the_manual_runs(start_daemon, tmp_path, link):
    daemon = start_daemon({"eshop_sku": {"map": SKUS}})
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.S)[1]
    subprocess.run(["cc", "-std=c99", "-Wall", "-Werror", replace_file(tmp_path / "a.c", source),
                    f"-I{ROOT}/client", *link], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out", daemon.url], text=True) == (
        "0001: Mug O'Grog\n0009: no such SKU\n")


@pytest.mark.unsanitized
def test_a_program_built_with_the_old_header_reads_in_process(start_daemon, tmp_path, converse):
    daemon = start_daemon({"t": {"map": {"a": "b", "b": "c"}}})
    program = tmp_path / "user"
    subprocess.run(["cc", "-o", program, ROOT / "tests/tools/library_user.c",
                    f"-I{ROOT}/tests/integration/released", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}",
                    "-llookup"], check=True)
    for action, lines in (["follow", "t", "a"], 'found "b" b'), (["rows", "t"], 'a found "b" b'):
        assert subprocess.check_output([program, daemon.url, *action], text=True).startswith(lines)
    job = converse(program, daemon.url, "job", "t")
    assert job.say("a") == 'found "b" b'
    daemon.kill()
    assert job.say("b") == 'found "c" c'


def test_a_miss_a_null_and_an_error_differ(start_daemon, tmp_path):
    daemon = start_daemon({"t": upload(tmp_path, {"a": 'x"é', "n": None, "e": "", "l": [1, 2]})})
    assert use(daemon.url, "job", "t", input="a\nn\ne\nl\nz\n") == [
        'found "x\\"é" x"é', "found null -", 'found "" ', "found [1,2] [1,2]", "miss null -"]
    assert use(daemon.url, "job", "other", input="a\n", status=NO_TABLE) == []


def test_an_answer_can_be_the_next_key(start_daemon):
    daemon = start_daemon({"t": {"map": {"a": "b", "b": "c" * 5000, "c" * 5000: "d"}}})
    assert [line[-1] for line in use(daemon.url, "follow", "t", "a")] == ["b", "c", "d"]


def test_a_job_keeps_its_version_through_a_swap_and_a_restart(start_daemon, tmp_path, converse):
    socket = f"unix:{tmp_path}/s"
    daemon = start_daemon({"t": upload(tmp_path, {"a": 1})}, listen=["127.0.0.1:0", socket])
    job = converse(USER, socket, "job", "t")
    assert job.say("a") == "found 1 1"
    upload(tmp_path, {"a": 2})
    daemon.wait_for_value("t", "a", 2)
    assert job.say("a") == "found 1 1"
    daemon.stop()
    job.process.stdin.write(b"a\n")
    daemon.start()
    assert job.end() == (0, "found 1 1\n", "")


def test_rows_stream_whole_and_can_be_stopped(start_daemon, tmp_path):
    rows = {f"k{i}": i * 1001 for i in range(30000)} | {"long": "x" * 700000}
    daemon = start_daemon({"t": upload(tmp_path, rows)})
    lines = [line.split() for line in use(daemon.url, "rows", "t")]
    assert sorted((line[0], line[3]) for line in lines) == sorted(
        (key, str(value)) for key, value in rows.items())
    assert len(use(daemon.url, "first-row", "t", status=CANCELLED)) == 1


def test_batches_split_to_fit_the_limits(start_daemon):
    daemon = start_daemon({"t": {"map": {str(i): f"v{i}" for i in range(100)}}}, limits={"keys": 7})
    assert ctl("get", "t", *range(100), daemon=daemon).out.split() == [f"v{i}" for i in range(100)]


def test_retries_503_on_one_connection(scripted_server):
    scripted_server.replies = [BUSY, BUSY, (200, "[]"), BUSY, (200, '["v"]')]
    assert ctl("get", "t", "k", daemon=scripted_server).out == "v\n"
    assert len(scripted_server.peers) == 5 and len(set(scripted_server.peers)) == 1


def test_retries_end(scripted_server):
    scripted_server.replies = [BUSY]
    assert "busy" in ctl("get", "t", "k", "--retry", "0.1", daemon=scripted_server, status=2).err


def test_silence_times_out_or_is_cancelled(scripted_server):
    scripted_server.replies = [None]
    done = ctl("get", "t", "k", "--timeout", "0.1", daemon=scripted_server, status=2)
    assert "no answer for 100 ms" in done.err
    use(scripted_server.url, "impatient-job", "t", status=CANCELLED)


@pytest.mark.parametrize("reply", [(200, "[]"), (200, "[1,2]"), (200, "[1"), (200, "<html>"),
                                   (200, "[1]x"), (404, "Not Found"), (302, "")])
def test_a_strange_answer_is_no_miss(scripted_server, reply):
    scripted_server.replies = [(200, "[]"), reply]
    assert use(scripted_server.url, "job", "t", input="k\n", status=BAD_ANSWER) == []


def test_a_cut_stream_fails_and_is_not_repeated(scripted_server):
    scripted_server.replies = [BUSY, (200, '{"a":1,"b":2', 100)]
    assert use(scripted_server.url, "rows", "t", status=UNREACHABLE) == ["a found 1 1"]
    assert len(scripted_server.peers) == 2


def test_ambient_proxies_are_ignored(start_daemon, scripted_server):
    daemon = start_daemon({"t": {"map": {"a": "b"}}})
    scripted_server.replies = [BUSY]
    proxies = {name: scripted_server.url for name in ("http_proxy", "all_proxy", "ALL_PROXY")}
    assert ctl("get", "t", "a", daemon=daemon, env=proxies).out == "b\n"
    assert not scripted_server.peers


def test_tokens(start_daemon, tmp_path):
    replace_file(tmp_path / "token", "read-token-for-tests\n")
    saved = replace_file(tmp_path / "saved", "\ufeffread-token-for-tests\r\n")
    daemon = start_daemon({"t": {"map": {"a": "b"}}}, token_file="token")
    get = ("get", "t", "a")
    assert ctl(*get, "--token-file", saved, daemon=daemon).out == "b\n"
    assert ctl(*get, daemon=daemon, env={"LOOKUP_TOKEN": daemon.token}).out == "b\n"
    assert "unauthorized" in ctl(*get, daemon=daemon, status=2).err
    assert "absent" in ctl(*get, "--token-file", tmp_path / "absent", daemon=daemon, status=2).err
    assert "one line" in ctl(*get, daemon=daemon, env={"LOOKUP_TOKEN": "a\r\nb: c"}, status=2).err
    with_password = daemon.url.replace("//", "//me:secret@")
    assert "secret" not in ctl(*get, "--url", with_password, status=2).err
