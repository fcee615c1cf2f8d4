"""Daemons that listen with TLS."""
import re

import pytest

from support.api import SKUS
from support.daemon import wait_until


def identity(certificate):
    return {"certificate_file": str(certificate.path), "key_file": str(certificate.key_path)}


@pytest.fixture
def start_tls(start_daemon, certificate):
    """As start_daemon, with `tls_port` and `tls_url` beside the plain ones."""
    def start(tables=None, tls=None, **settings):
        daemon = start_daemon(tables or {"sku": {"map": SKUS}},
                              listen=["127.0.0.1:0", "tls:127.0.0.1:0"],
                              tls={**identity(certificate), **(tls or {})}, **settings)
        daemon.tls_port = int(wait_until(lambda: re.search(r":(\d+) with TLS", daemon.log))[1])
        daemon.tls_url = f"https://127.0.0.1:{daemon.tls_port}"
        return daemon

    return start
