"""pip installs the Python package from a git URL, and the manual's first query runs."""
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.client import ITEM_COUNTS, SKUS
from support.daemon import ROOT, need
from support.warehouse import warehouse_python

pytestmark = pytest.mark.unsanitized


@pytest.fixture
def url(tmp_path):
    """A repository of the work tree, so that what is not yet committed is tested too."""
    clone = tmp_path / "clone"
    for folder in ("client", "proto"):
        shutil.copytree(ROOT / folder, clone / folder)
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=test@example.com",
                        *arguments], cwd=clone, check=True, capture_output=True)
    return f"git+file://{clone}#subdirectory=client/python"


def install(python, url, folder, **env):
    subprocess.run([python, "-m", "venv", "--system-site-packages", folder], check=True)
    return subprocess.run([folder / "bin/pip", "install", "--no-build-isolation", "--no-index",
                           "--no-cache-dir", "--disable-pip-version-check", url], text=True,
                          env=os.environ | env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("with_pandas", [False, True])
def test_the_first_query(url, start_daemon, tmp_path, with_pandas):
    python = need(warehouse_python(), "install micromamba") if with_pandas else sys.executable
    installed = install(python, url, tmp_path / "venv")
    assert installed.returncode == 0, installed.stdout
    assert list((tmp_path / "venv").glob("lib/*/site-packages/lookupd/py.typed"))

    daemon = start_daemon({"eshop_sku": {"map": SKUS}})
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    script = "".join(examples[:1 + with_pandas]) + "print(skus['0002'], skus.is_local)"
    ran = subprocess.run([tmp_path / "venv/bin/python", "-I", "-c", script], cwd=ROOT, text=True,
                         env=os.environ | {"LOOKUP_URL": daemon.url}, capture_output=True)
    assert (ran.stderr, ran.stdout.splitlines()[-1]) == ("", "Red Herring True")
    counts = re.findall(r"^(.+?) +(\d)$", ran.stdout, re.M)
    assert {name: int(count) for name, count in counts} == dict(ITEM_COUNTS * with_pandas)


def test_a_missing_library_is_named(url, tmp_path):
    (tmp_path / "xxhash.h").write_text("#error not installed\n")
    installed = install(sys.executable, url, tmp_path / "venv", CFLAGS=f"-I{tmp_path}")
    assert installed.returncode != 0 and "apt install libxxhash-dev\n" in installed.stdout
