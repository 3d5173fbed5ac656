"""A throwaway PostgreSQL cluster on loopback, for the tests and the stress benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Self

import sqlalchemy


def find_programs() -> Path | None:
    """The folder that holds the server's programs. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).parent if found else None


class Postgres:
    """A server that lives for one `with` block, and leaves nothing behind."""

    def __enter__(self) -> Self:
        programs = find_programs()
        if programs is None:
            raise RuntimeError("No PostgreSQL server is installed: apt-get install postgresql")
        self._programs = programs
        self._folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        self._user = "postgres" if is_root else None  # the server refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._run("initdb", "--username=swarm", "--auth=trust", "--encoding=UTF8", "--no-sync")
        settings = f"-h 127.0.0.1 -p {self._port} -c unix_socket_directories="
        self._run("pg_ctl", "start", "--log=server.log", "--options", settings)
        return self

    def __exit__(self, *error: object) -> None:
        self._run("pg_ctl", "stop", "--mode=immediate")
        shutil.rmtree(self._folder)

    def new_database(self) -> str:
        """Create an empty database, and return its URL."""
        server = f"postgresql+psycopg://swarm@127.0.0.1:{self._port}"
        name = f"study_{uuid.uuid4().hex}"
        engine = sqlalchemy.create_engine(f"{server}/postgres", isolation_level="AUTOCOMMIT")
        with engine.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        engine.dispose()
        return f"{server}/{name}"

    def restart(self) -> None:
        """Crash the server, cutting every connection, and wait until it has recovered."""
        self._run("pg_ctl", "restart", "--log=server.log", "--mode=immediate")

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [self._programs / program, f"--pgdata={self._folder / 'data'}", *arguments],
            cwd=self._folder,
            user=self._user,
            stdout=subprocess.DEVNULL,
            check=True,
        )
