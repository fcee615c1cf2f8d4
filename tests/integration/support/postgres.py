"""A real PostgreSQL server on loopback, in a folder of its own."""
import contextlib
import itertools
import os
import pathlib
import pwd
import shutil
import signal
import subprocess
import tempfile

import pytest

from support.daemon import BUILD, DEADLINE, ROOT, free_port, need, wait_until

database_numbers = itertools.count()


def programs_folder():
    if shutil.which("pg_config"):
        folder = pathlib.Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
        if (folder / "initdb").exists():
            return folder
    return None


class Postgres:
    """The superuser `admin` needs no password; any other role does.

    `folder` is readable by the server, whichever user it runs as.
    """

    def __init__(self, programs, folder):
        self.programs = programs
        self.folder = folder
        self.port = free_port()
        self.process = None
        self.as_owner = {"cwd": folder}
        if os.geteuid() == 0:  # the server refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self.as_owner.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        subprocess.run([programs / "initdb", "-D", "data", "-U", "admin", "-A", "trust", "-E",
                        "UTF8", "--no-locale", "--no-sync"], check=True, stdout=subprocess.DEVNULL,
                       **self.as_owner)
        (folder / "data/pg_hba.conf").write_text(
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")

    def start(self, *options, start=subprocess.Popen):
        with open(self.folder / "log", "ab") as log:
            self.process = start(
                [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port),
                 "-k", "", "-F", *options], stdout=log, stderr=log, **self.as_owner)
        ready = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0,
                   describe=(self.folder / "log").read_text)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(DEADLINE)

    @contextlib.contextmanager
    def pooler(self):
        """The port of a PgBouncer with one server connection for each database."""
        program = need(shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin"),
                       "PgBouncer is missing: apt install pgbouncer")
        port = free_port()
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=admin\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n")
        ready = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([program, "-q", "pooler.ini"], **self.as_owner) as process:
            try:
                wait_until(lambda: subprocess.run(ready).returncode == 0)
                yield port
            finally:
                process.kill()

    def url(self, database="postgres", user="admin"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def psql_command(self, database="postgres", user="admin"):
        return [self.programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.url(database, user)]

    def sql(self, script, database="postgres"):
        """The lines that the script prints, columns joined by |."""
        done = subprocess.run(self.psql_command(database), input=script, capture_output=True,
                              text=True, timeout=DEADLINE)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def new_database(self):
        name = f"test_{next(database_numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return name

    def database_with_extension(self):
        """Debian's server finds extensions under `extension_destdir`, so nothing is installed."""
        destination = self.folder / "extension"
        if not destination.exists():
            libraries, shared = (f"{destination}{folder}" for folder in subprocess.check_output(
                ["pg_config", "--pkglibdir", "--sharedir"], text=True).splitlines())
            shutil.copytree(BUILD / "postgresql", libraries)
            shutil.copytree(ROOT / "client/engines/postgresql", f"{shared}/extension")
            subprocess.run(["chmod", "-R", "a+rX", destination], check=True)
        name = self.new_database()
        self.sql(f"ALTER DATABASE {name} SET extension_destdir = '{destination}'")
        self.sql("CREATE EXTENSION lookupd", name)
        return name


@pytest.fixture(scope="session")
def postgres():
    programs = need(programs_folder(), "PostgreSQL is missing: apt install postgresql libpq-dev")
    with tempfile.TemporaryDirectory(prefix="lookupd-postgres-") as folder:
        server = Postgres(programs, pathlib.Path(folder))
        server.start()
        yield server
        server.stop()
