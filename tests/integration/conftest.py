"""Loads every module in support/ as a plugin, so that its fixtures need no import."""
import importlib
import os
import pathlib

from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None,
                          suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# Nothing that a test starts may use the developer's own AWS account, daemon or proxy.
for name in list(os.environ):
    if name.startswith(("AWS_", "LOOKUP_", "PG")) or name.lower().endswith("_proxy"):
        del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    TSAN_OPTIONS=f"suppressions='{pathlib.Path(__file__).parent}/support/tsan.supp'",
)


def pytest_configure(config):
    for path in sorted((pathlib.Path(__file__).parent / "support").glob("[a-z]*.py")):
        module = importlib.import_module(f"support.{path.stem}")
        config.pluginmanager.register(module, module.__name__)


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and compressed bytes hold the time of day."""
    return argname if isinstance(val, bytes) or (isinstance(val, str) and len(val) > 40) else None
