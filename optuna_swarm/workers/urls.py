"""Database URLs: reading them as people type them, and showing them without a password."""

import os
import re
from pathlib import Path
from urllib.parse import quote

import sqlalchemy
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError

_SECRET = re.compile(r"(passw(or)?d\w*|pwd)=", re.IGNORECASE)  # ODBC nests it in another option
# In a path, SQLAlchemy 2.0 takes ? for a query, Optuna {} for a template, and neither takes bytes
# that are not UTF-8. SQLite's own URIs can spell them all.
_NEEDS_URI = re.compile("[?{}\udc80-\udcff]")


def parse_url(storage: str | Path) -> URL:
    """Read a database URL, or the path of a SQLite file. The result prints without its password."""
    if isinstance(storage, Path) or not re.search(r"://|:[^/\\]+@", storage):
        return URL.create("sqlite", database=str(Path(storage).resolve()))
    # No message echoes the text, since it may hold a password.
    try:
        url = sqlalchemy.make_url(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", storage))
        url.get_dialect()
    except ArgumentError, ValueError:
        raise ValueError(
            "The storage is not a database URL. "
            "Write it like sqlite:///study.db or postgresql://user@host/database."
        ) from None
    if not is_sqlite(url):
        # SQLAlchemy ends a password at its first @, and would show the rest as the host.
        if "@" in f"{url.host}{url.database}":
            raise ValueError("The storage's URL has a second @. In a password, write @ as %40.")
        return url
    if url.database in (None, "", ":memory:"):
        raise ValueError("A study cannot resume from memory. Name a file: sqlite:///study.db.")
    return url.set(database=str(Path(str(url.database)).resolve()))


def is_sqlite(url: URL) -> bool:
    return url.get_backend_name() == "sqlite"


def without_password(url: URL) -> str:
    """The URL as it may be printed or stored."""
    query = {key: value for key, value in url.query.items() if not _SECRET.search(f"{key}={value}")}
    database = url.database and url.database.encode(errors="backslashreplace").decode()
    public = URL.create(url.drivername, url.username, None, url.host, url.port, database, query)
    return public.render_as_string()


def connection_string(url: URL) -> str:
    """The URL as Optuna takes it, password included. Never print it."""
    if is_sqlite(url):
        path = Path(str(url.database))
        options = {"immutable": "1"} if _is_frozen_in_wal_mode(path) else {}
        if options or _NEEDS_URI.search(str(path)):
            url = url.set(database=f"file:{quote(bytes(path))}", query=options | {"uri": "true"})
    return url.render_as_string(hide_password=False)


def _is_frozen_in_wal_mode(path: Path) -> bool:
    """Whether this is a closed write-ahead database in a folder that cannot be written to.

    SQLite reads one only if told that it is immutable, as it cannot create the log beside it.
    """
    if not path.is_file() or os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists():
        return False
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\x02\x02"  # the header's write and read versions
