"""The Python package, as `make python` builds it."""
import os

from support.daemon import BUILD

PACKAGE_PATH = BUILD / "python"


def python_environment(url):
    return {**os.environ, "PYTHONPATH": str(PACKAGE_PATH), "PYTHONDONTWRITEBYTECODE": "1",
            "LOOKUP_URL": url}
