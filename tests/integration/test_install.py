"""`make install`, `make deb`, and what they install."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from support.daemon import BUILD, LOOKUPCTL, LOOKUPD, ROOT, need, replace_file, wait_until

pytestmark = pytest.mark.unsanitized

PROGRAM = r"""
#include <lookup.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct lookup_client *client = lookup_open(&(struct lookup_options){.url = argv[argc - 1]});
    struct lookup_query query = {.table = "eshop_sku"};
    struct lookup_value value;
    if (lookup_batch(client, &query, &(struct lookup_text){"0002", 4}, 1, &value))
        return 1;
    puts(value.text.data);
    lookup_close(client);
}
"""


def run(*command, cwd="/", **variables):
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **variables}, text=True,
                          capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def make(*arguments):
    """Takes the programs as they are: other tests are running them."""
    return run("make", "-o", "all", f"BUILD={BUILD}", *arguments, cwd=ROOT, MAKEFLAGS="",
               INSTALL_PACKAGES="no")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if path.is_symlink() or path.is_file()}


@contextlib.contextmanager
def serving(programs, config, tmp_path):
    """Gives the URL of an installed daemon, once all the example tables have loaded."""
    url = f"unix:{tmp_path}/s"
    with subprocess.Popen([programs / "lookupd", "--config", config, "--listen", url,
                           "--state-dir", tmp_path / "state"], cwd="/") as daemon:
        try:
            wait_until(lambda: subprocess.run([programs / "lookupctl", "health", "--url", url],
                                              stdout=subprocess.DEVNULL).returncode == 0)
            yield url
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_an_install_serves_and_links(tmp_path):
    prefix = tmp_path / "prefix"
    make("install", f"PREFIX={prefix}")
    source, binary = replace_file(tmp_path / "ask.c", PROGRAM), tmp_path / "ask"

    def flags(*options):
        return run("pkg-config", *options, "--cflags", "--libs", "liblookup",
                   PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")).split()

    with serving(prefix / "bin", prefix / "etc/lookupd/lookupd.json", tmp_path) as url:
        assert run(prefix / "bin/lookupctl", "get", "eshop_sku", "0001",
                   LOOKUP_URL=url) == "Mug O'Grog\n"
        run("cc", "-o", binary, source, *flags())
        assert run(binary, url, LD_LIBRARY_PATH=str(prefix / "lib")) == "Red Herring\n"
        (prefix / "lib/liblookup.so").unlink()
        run("cc", "-o", binary, source, *flags("--static"))
        assert run(binary, url) == "Red Herring\n"

    units = sorted((prefix / "lib/systemd/system").iterdir())
    assert f"ExecStart={prefix}/bin/lookupd --config {prefix}/etc/" in units[0].read_text()
    checked = subprocess.run([need(shutil.which("systemd-analyze"), "apt-get install systemd"),
                              "verify", "--man=no", *units], capture_output=True, text=True)
    assert checked.returncode == 0 and "lookupd" not in checked.stderr, checked.stderr


def test_a_staged_install_and_its_removal(tmp_path):
    stage = tmp_path / "a stage"
    variables = [f"DESTDIR={stage}", "PREFIX=/usr"]
    make("install", *variables)
    assert {"usr/bin/lookupd", "usr/include/lookup.h", "etc/lookupd/lookupd.json",
            "usr/lib/systemd/system/lookupd.socket", "usr/share/man/man1/lookupctl.1",
            "usr/share/man/man5/lookupd.json.5", "usr/share/man/man8/lookupd.8",
            "usr/share/lookupd/lookupd_dictionary.xml", "usr/share/lookupd/lookupd_spark.py",
            "usr/share/bash-completion/completions/lookupctl"} <= files_in(stage)
    for name in ["usr/lib/pkgconfig/liblookup.pc", "usr/share/man/man8/lookupd.8",
                 "usr/lib/systemd/system/lookupd.service"]:
        assert not re.search(r"a stage|@[A-Z]+@", (stage / name).read_text())
    make("uninstall", *variables)
    assert files_in(stage) == set()

    config = replace_file(stage / "etc/lookupd/lookupd.json", "mine")
    make("install", *variables)
    make("uninstall", *variables)
    assert files_in(stage) == {"etc/lookupd/lookupd.json"} and config.read_text() == "mine"


def test_the_package_installs_serves_upgrades_and_purges(tmp_path):
    need(shutil.which("dpkg-shlibdeps"), "apt-get install dpkg-dev")
    make("deb", f"DEB_FOLDER={tmp_path}")
    [package] = tmp_path.glob("lookupd_*.deb")
    depends = re.findall(r"(?:^|, )([^\s,]+)", run("dpkg-deb", "--field", package, "Depends"))
    assert "lookupd" not in depends
    for library in re.findall(r"NEEDED +(lib\S+)", run("objdump", "-p", LOOKUPD, LOOKUPCTL)):
        assert re.search(rf"/{re.escape(library)}$", run("dpkg", "-L", *depends), re.MULTILINE)

    root = tmp_path / "root"
    replace_file(root / "var/lib/dpkg/status", "")

    def dpkg(*arguments):
        run("dpkg", f"--root={root}", f"--log={tmp_path}/dpkg.log", "--force-script-chrootless",
            "--force-not-root", "--force-depends", "--force-bad-path", *arguments)

    dpkg("--install", package)
    assert (root / "etc/systemd/system/sockets.target.wants/lookupd.socket").is_symlink()
    config = root / "etc/lookupd/lookupd.json"
    config.write_text(config.read_text().replace("Root Beer", "Ginger Beer"))
    dpkg("--install", package)
    with serving(root / "usr/bin", config, tmp_path) as url:
        assert run(root / "usr/bin/lookupctl", "get", "eshop_sku", "0003",
                   LOOKUP_URL=url) == "Ginger Beer\n"
    replace_file(root / "var/lib/private/lookupd/snapshot", "")
    dpkg("--purge", "lookupd")
    assert not [name for name in files_in(root) if "lookup" in name]


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


def manual(name):
    page = subprocess.run([need(shutil.which("man"), "apt-get install man-db"), "--warnings=w",
                           "--nh", "-E", "ascii", "-l", ROOT / "docs/man" / name], text=True,
                          env={**os.environ, "MANWIDTH": "1000", "LC_ALL": "C"},
                          capture_output=True, check=True)
    assert page.stderr == ""
    return page.stdout


def setting_names(schema):
    if not isinstance(schema, dict):
        return set()
    own = set(schema["properties"]) if schema.get("type") == "object" and "properties" in schema \
        else set()
    return own.union(*map(setting_names, schema.values()))


def test_the_man_pages_name_every_option_verb_and_setting():
    assert options_in(manual("lookupd.8")) == options_in(run(LOOKUPD, "--help"))

    page = manual("lookupctl.1")
    verbs = re.findall(r"^  ([a-z-]+)  ", run(LOOKUPCTL, "--help"), re.MULTILINE)
    assert "enrich" in verbs
    for verb in verbs:
        section = re.search(rf"^   {verb} .*?(?=^ {{0,3}}\S)", page, re.MULTILINE | re.DOTALL)
        assert section and options_in(run(LOOKUPCTL, verb, "--help")) == options_in(section[0])

    names = setting_names(json.loads((ROOT / "config/lookupd.schema.json").read_text()))
    assert {"listen", "head_timeout", "role_arn", "on_duplicate"} <= names
    assert names <= set(re.findall(r"^ {7}(\S+)", manual("lookupd.json.5"), re.MULTILINE))


def test_the_man_pages_are_up_to_date(tmp_path):
    run(sys.executable, ROOT / "packaging/refresh_man.py", LOOKUPCTL, tmp_path)
    pages = list(tmp_path.iterdir())
    assert pages
    for page in pages:
        assert page.read_text() == (ROOT / "docs/man" / page.name).read_text(), "run `make man`"


def complete(line, **variables):
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '"_$1" "$1" "${@: -1}" "${@: -2:1}"; printf "%s\\n" "${COMPREPLY[@]}"')
    return run("bash", "-c", script, ROOT / "packaging/completion.bash", *line.split(" "),
               PATH=f"{BUILD}:{os.environ['PATH']}", **variables).strip().splitlines()


def test_completion(start_daemon):
    assert complete("lookupd --l") == ["--listen", "--log-format", "--load"]
    assert complete("lookupd --con") == ["--config"]
    assert complete("lookupd --log-format j") == ["json"]
    assert complete("lookupctl ex") == ["export", "extract"]
    assert complete("lookupctl enrich skus --ex") == ["--explode"]
    daemon = start_daemon({name: {"map": {"a": "b"}} for name in ["$(echo x) y", "skus"]})
    assert complete("lookupctl get ", LOOKUP_URL=daemon.url) == [r"\$\(echo\ x\)\ y", "skus"]
    assert complete("lookupctl count ", LOOKUP_URL=daemon.url) == []


def test_the_kubernetes_example_has_a_valid_config_and_real_probes(start_daemon, tmp_path):
    config_map, deployment = yaml.safe_load_all((ROOT / "config/kubernetes.yaml").read_text())
    sidecar = deployment["spec"]["template"]["spec"]["initContainers"][0]
    config = json.loads(config_map["data"]["lookupd.json"])
    mounts = {pathlib.Path(mount["mountPath"]) for mount in sidecar["volumeMounts"]}
    assert mounts == {pathlib.Path(path).parent for path in
                      [sidecar["command"][-1], config["token_file"], config["state_dir"]]}
    assert config["listen"].endswith(f":{sidecar['ports'][0]['containerPort']}")

    config["token_file"] = str(replace_file(tmp_path / "token", "secret"))
    run(LOOKUPD, "--check", "--config", replace_file(tmp_path / "pod.json", json.dumps(config)))
    daemon = start_daemon({"t": {"map": {"a": "b"}}}, token_file="token")
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        assert daemon.get(sidecar[probe]["httpGet"]["path"], token="").status == 200
