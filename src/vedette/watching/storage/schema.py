"""The event store's tables, and opening it at the present format."""

import sqlite3
import time

from vedette.utils.errors import VedetteError

# Each script takes a store from one format to the next. Released ones never change.
_MIGRATIONS = (
    """
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, type TEXT NOT NULL, camera TEXT NOT NULL,
        rule TEXT NOT NULL, reason TEXT NOT NULL,
        recorded REAL NOT NULL,  -- Unix time
        body TEXT NOT NULL,  -- the JSON that outputs send
        -- Of the alarm that a start began:
        open INTEGER NOT NULL, cleared INTEGER NOT NULL DEFAULT 0, acknowledged REAL, lasted REAL
    );
    CREATE INDEX by_time ON events (recorded);
    CREATE INDEX by_rule ON events (type, camera, rule, reason, recorded);
    CREATE INDEX still_open ON events (seq) WHERE open;
    CREATE TABLE cursors (output TEXT PRIMARY KEY, seq INTEGER NOT NULL);  -- the last that each delivered
    """,
    """
    ALTER TABLE events ADD COLUMN skew REAL NOT NULL DEFAULT 0;  -- the store's steady clock less `recorded`
    CREATE TABLE clock (id INTEGER PRIMARY KEY, wall REAL NOT NULL, skew REAL NOT NULL);  -- last noted
    CREATE TABLE rejected (output TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (output, id));
    """,
    """
    ALTER TABLE events ADD COLUMN false_alarm INTEGER NOT NULL DEFAULT 0;  -- as an operator marked it
    CREATE TABLE actions (  -- what operators did
        time REAL NOT NULL, operator TEXT NOT NULL, action TEXT NOT NULL, camera TEXT, rule TEXT, event TEXT,
        stored REAL NOT NULL  -- by the store's steady clock
    );
    CREATE INDEX action_by_event ON actions (event);
    """,
)
FORMAT = len(_MIGRATIONS)
_LONGEST_CHECK = 2.0  # seconds; damage in the rest of a large store is found when it is read


def _check(db: sqlite3.Connection) -> None:
    end = time.monotonic() + _LONGEST_CHECK
    db.set_progress_handler(lambda: time.monotonic() > end, 1000)
    try:
        if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("database disk image is malformed")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
            raise
    finally:
        db.set_progress_handler(None, 0)


def connect(target: str) -> sqlite3.Connection:
    """A store of the present format is opened without writing, so a full disk or a writer is no obstacle."""
    db = sqlite3.connect(target, timeout=0.05, check_same_thread=False, uri=target.startswith("file:"))
    try:
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise VedetteError(
                f"{target} has format {version}, and this Vedette reads up to {FORMAT}. Upgrade it."
            )
        if not version and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise VedetteError(f"{target} is not an event store. Choose another `storage.path`.")
        _check(db)
        if version < FORMAT:
            db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;")
            db.executescript(
                f"BEGIN; {''.join(_MIGRATIONS[version:])} PRAGMA user_version = {FORMAT}; COMMIT;"
            )
        db.executescript(
            "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 262144; PRAGMA wal_autocheckpoint = 60;"
        )
    except BaseException:
        db.close()
        raise
    return db
