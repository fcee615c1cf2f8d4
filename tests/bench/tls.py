"""Lookups over TLS beside plain ones, on two ports of one daemon."""
import types

from kit import workload
from kit.servers import Lookupd
from support.certificates import Certificate
from support.daemon import free_port


def measure(bench):
    rows = bench.scaled(workload.ROWS)
    certificate = Certificate(bench.scratch())
    plain_port, tls_port = free_port(), free_port()
    daemon = Lookupd(bench, workload.tables(workload.file(bench, rows)),
                     listen=[f"127.0.0.1:{plain_port}", f"tls:127.0.0.1:{tls_port}"],
                     tls={"certificate_file": str(certificate.path),
                          "key_file": str(certificate.key_path)})
    daemon.port = plain_port
    daemon.ready()
    encrypted = types.SimpleNamespace(port=f"tls:{tls_port}", cpu_seconds=daemon.cpu_seconds)

    def rate(server, kind, keys, connections):
        return lambda: workload.load(bench, server, kind, rows, keys, connections)["rate"]

    batches, plain_batches, singles, plain_singles = bench.alternate(
        rate(encrypted, "batch", 1000, 8), rate(daemon, "batch", 1000, 8),
        rate(encrypted, "get", 1, 32), rate(daemon, "get", 1, 32))
    bench.report("batches of 1,000 over TLS", "keys per CPU second", batches,
                 peer=("plain", plain_batches), at_least=0.7)
    bench.report("single lookups over TLS", "keys per CPU second", singles,
                 peer=("plain", plain_singles))
