"""Compiles liblookup into the package. It needs the repository around it, which pip clones."""
import os
import pathlib
import shlex
import shutil
import subprocess
import sys
import sysconfig

from setuptools import Extension, setup  # type: ignore
from setuptools.command.build_ext import build_ext  # type: ignore

ROOT = pathlib.Path(__file__).resolve().parents[2]
# A header of each library, and its Debian package.
LIBRARIES = {"curl": ("curl/curl.h", "libcurl4-openssl-dev"),
             "xxhash": ("xxhash.h", "libxxhash-dev"),
             "utf8proc": ("utf8proc.h", "libutf8proc-dev"),
             "idn2": ("idn2.h", "libidn2-dev")}
# The system's compiler and flags: those of a conda Python would hide the system's libraries.
COMPILER = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-std=gnu11", "-D_GNU_SOURCE", "-D_FORTIFY_SOURCE=2", "-O2", "-pthread", "-fPIC",
         "-fvisibility=hidden", "-fstack-protector-strong", f"-I{ROOT}",
         f"-I{sysconfig.get_path('include')}", *shlex.split(os.environ.get("CFLAGS", ""))]


def has_header(name: str) -> bool:
    return not subprocess.run([*COMPILER, *FLAGS, "-E", "-"], input=f"#include <{name}>".encode(),
                              capture_output=True).returncode


def check_packages() -> None:
    needed = [("stdio.h", "gcc libc6-dev"), ("Python.h", "python3-dev"), *LIBRARIES.values()]
    has_compiler = shutil.which(COMPILER[0])
    missing = [package for header, package in needed if not (has_compiler and has_header(header))]
    if missing:
        sys.exit("lookupd compiles a native part, for which something is missing. On Debian:\n"
                 f"    apt install {' '.join(missing)}")


def sources() -> list[pathlib.Path]:
    """Only the daemon and lookupctl decompress, which would take four more libraries."""
    return [path for folder in ("client/python/native", "client/lib", "proto")
            for path in sorted((ROOT / folder).rglob("*.c")) if path.name != "decompress.c"]


class BuildNative(build_ext):  # type: ignore
    def build_extension(self, extension: Extension) -> None:
        check_packages()
        target = pathlib.Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*COMPILER, *FLAGS, "-shared", "-o", target, *sources(),
                        "-Wl,-Bsymbolic,--as-needed,-z,relro,-z,now",
                        *shlex.split(os.environ.get("LDFLAGS", "")),
                        *(f"-l{name}" for name in LIBRARIES), "-lm"], check=True)


if not (ROOT / "client/lookup.h").exists():
    sys.exit("lookupd is built inside its repository: pip install "
             "'git+URL#subdirectory=client/python', or the folder client/python of a clone")

setup(version=(ROOT / "proto/release.h").read_text().split('"')[1],
      ext_modules=[Extension("lookupd._native", sources=[], py_limited_api=True)],
      cmdclass={"build_ext": BuildNative}, options={"bdist_wheel": {"py_limited_api": "cp311"}})
