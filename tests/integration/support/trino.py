"""Starts Trino's nodes with the plugin, on loopback, and runs queries on them."""
import ipaddress
import json
import os
import pathlib
import subprocess
import urllib.request

from support.daemon import BUILD, conda_program, free_port, replace_file, wait_until

PATIENCE = 600
PLUGIN = BUILD / "trino/lookupd"


def find_trino():
    """Its folder, as `make trino` finds it, or None."""
    if home := os.environ.get("TRINO_HOME"):
        return pathlib.Path(home)
    program = conda_program("trino", "trino-server", "trino-server=434")
    return program and pathlib.Path(program).parent.parent / "opt/trino-server"


class QueryError(Exception):
    pass


class Node:
    """A coordinator, unless it is given one. It has the catalogs memory and tpch."""

    def __init__(self, home, folder, coordinator=None, settings=None):
        self.home, self.folder, self.process = home, folder, None
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        (folder / "plugin").mkdir(parents=True)
        for plugin in (PLUGIN, home / "plugin/memory", home / "plugin/tpch"):
            (folder / "plugin" / plugin.name).symlink_to(plugin)
        self.write("catalog/memory.properties",
                   {"connector.name": "memory", "memory.max-data-per-node": "4GB"})
        self.write("catalog/tpch.properties", {"connector.name": "tpch"})
        self.write("config.properties", {
            "coordinator": str(not coordinator).lower(), "node.id": folder.name,
            "node.environment": "test", "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1", "http-server.http.port": port,
            "http-server.log.enabled": "false", "discovery.uri": (coordinator or self).url,
            **(settings or {})})

    def write(self, name, settings):
        replace_file(self.folder / "etc" / name,
                     "".join(f"{key}={value}\n" for key, value in settings.items()))

    def start(self, options, env, launch=subprocess.Popen):
        # Trino would attach a JMX agent to itself, which listens on every address.
        command = ["java", *options, "-XX:+DisableAttachMechanism", "-XX:-UsePerfData",
                   "-Dconfig=etc/config.properties", "-cp", f"{self.home}/lib/*",
                   "io.trino.server.TrinoServer"]
        with open(self.folder / "log", "w") as log:
            self.process = launch(command, cwd=self.folder, env={**os.environ, **env},
                                  stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def wait(self):
        def has_started():
            assert self.process.poll() is None, self.log[-5000:]
            return "SERVER STARTED" in self.log

        wait_until(has_started, PATIENCE, lambda: self.log[-5000:])
        addresses = self.listening_addresses()
        assert addresses and all(address.is_loopback for address in addresses), addresses

    def listening_addresses(self):
        listing = subprocess.check_output(["ss", "-Hlnptu"], text=True).splitlines()
        hosts = [line.split()[4].rpartition(":")[0].strip("[]").removeprefix("::ffff:")
                 for line in listing if f",pid={self.process.pid}," in line]
        return [ipaddress.ip_address(host.replace("*", "::")) for host in hosts]

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def request(self, url, body=None, headers=None):
        request = urllib.request.Request(url, body, {"X-Trino-User": "test", **(headers or {})})
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=PATIENCE) as response:
            return json.load(response)

    def pages(self, sql, zone="UTC", **session):
        """Each page of rows. The query waits while its pages are not taken."""
        properties = ",".join(f"{name}={value}" for name, value in session.items())
        page = self.request(f"{self.url}/v1/statement", sql.encode(), {
            "X-Trino-Catalog": "memory", "X-Trino-Schema": "default", "X-Trino-Time-Zone": zone,
            "X-Trino-Session": properties})
        while True:
            if "error" in page:
                raise QueryError(page["error"]["message"])
            self.stats = page["stats"]
            if "data" in page:
                yield page["data"]
            if "nextUri" not in page:
                return
            page = self.request(page["nextUri"])

    def rows(self, sql, **options):
        return [row for page in self.pages(sql, **options) for row in page]

    def row(self, sql, **options):
        [row] = self.rows(sql, **options)
        return row
