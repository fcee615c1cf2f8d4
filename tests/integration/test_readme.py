"""The manual's links, and the README's and the API's examples, run here on a free port."""
import os
import re
import shlex
import signal
import subprocess

import pytest

from support.daemon import BUILD, DEADLINE, ROOT, free_port, wait_until

pytestmark = pytest.mark.unsanitized
README = (ROOT / "README.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.S)


def shell(command, address):
    command = command.replace("localhost:7070", address)
    command = re.sub(r"^build/", f"{BUILD}/", command)
    return subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, text=True,
                          env={**os.environ, "LOOKUP_URL": f"http://{address}"}, timeout=DEADLINE)


def test_make_run_serves_what_it_and_the_readme_suggest(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    env = {**os.environ, "LISTEN": address, "STATE_DIR": str(tmp_path / "state")}
    with subprocess.Popen(["scripts/run-example", BUILD], cwd=ROOT, env=env,
                          stdout=subprocess.PIPE, text=True) as example:
        try:
            wait_until(lambda: shell("curl -f localhost:7070/readyz", address).returncode == 0)
            shown = re.findall(r"^\$ (.*)\n(.*)", "".join(blocks("console")), re.M)
            assert len(shown) >= 3
            for command, output in shown:
                assert shell(command, address).stdout.strip() == output
            suggested = re.findall(r"^  (\S.*)", os.read(example.stdout.fileno(), 4096).decode(),
                                   re.M)
            assert len(suggested) >= 4
            for command in suggested:
                done = shell(command.replace("curl", "curl -f"), address)
                assert done.returncode == 0 and done.stdout, command
        finally:
            example.send_signal(signal.SIGINT)
    assert example.returncode == 0


def test_the_examples_and_the_status_on_the_page_of_the_api(start_daemon):
    daemon = start_daemon(arguments=["--config", ROOT / "config/lookupd.json"])
    page = (ROOT / "docs/http-api.md").read_text()
    shown = re.findall(r"^\$ (.*)\n(.*)\n```", page, re.M)
    assert len(shown) >= 5
    for command, output in shown:
        printed = shell(command, f"127.0.0.1:{daemon.port}").stdout.strip()
        assert re.sub(r"\b[0-9a-f]{16}\b", "…", printed) == output
    section = page.split("## Table status")[1].split("\n## ")[0]
    for field in daemon.get("/v1/tables/eshop_sku").json:
        assert f"`{field}`" in section


def test_one_table_from_s3(start_daemon, minio, bucket):
    bucket.put("lookups/adv_mapping.json", (ROOT / "config/tables/advertisers.json").read_text())
    [command] = blocks("sh")
    arguments = shlex.split(command.replace("s3://bucket/", f"s3://{bucket.name}/"))[1:]
    daemon = start_daemon(arguments=arguments, env=minio.env)
    assert daemon.lookup("adv_mapping", "001") == "Chilli One"


def anchors(page):
    """The ids that GitHub gives to the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.M)]


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"
    for page in ROOT.glob("docs/*.md"):
        assert f"(docs/{page.name})" in README
