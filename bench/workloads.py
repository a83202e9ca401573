"""What is raced against what, with which target, and what the chart shows."""

from dataclasses import dataclass
from typing import NamedTuple

from stage import HAS_ORACLE, MARIADB, MYSQL, SQLITE


class Run(NamedTuple):
    """A program with the arguments that race.h describes. Rows that have equal runs share their results."""

    program: str
    workload: str
    threads: int
    connections: int
    database: str = SQLITE
    options: str = ""

    def by(self, program: str) -> "Run":
        return self._replace(program=program)

    def setting(self, options: str) -> "Run":
        return self._replace(options=options)


@dataclass
class Row:
    """How many times better `ours` does than the best of `others`."""

    title: str
    ours: Run
    others: dict[str, Run]
    target: float | None = None
    figure: str = "ops"


class View(NamedTuple):
    title: str
    bars: dict[str, Run]
    figure: str = "ops"


NORMAL = "synchronous=normal"
UNWATCHED = "statistics=false"
CLIENTS = {"Connector/C": "", **({"libmysqlclient": "driver_dir={build}/oracle/drivers/.libs"} if HAS_ORACLE else {})}
SERVERS = [MARIADB, *([MYSQL] if HAS_ORACLE else [])]

JOBS = Run("grouped_jobs", "write", 1000, 10)
CALLERS = Run("grouped", "write", 64, 10)
PLAIN = CALLERS.by("raw_sqlite")
WRITERS = Run("transact", "write", 16, 16, options=NORMAL)
SQLITE_READ = Run("libpool", "read", 1, 10)
MARIADB_READS = Run("libpool", "read", 8, 10, MARIADB)
BORROW = Run("libpool", "cycle", 1, 10)
HOLD = Run("libpool", "hold", 64, 8)
HOLD_PEERS = {"HikariCP": HOLD.by("hikari"), "libzdb": HOLD.by("libzdb"), "APR": HOLD.by("apr")}


def writes() -> list[Row]:
    lone = Run("grouped", "write", 1, 10, options=NORMAL)
    plain_writers = {"plain SQLite": WRITERS.by("raw_sqlite")}
    return [
        Row("1,000 grouped jobs, `full`", JOBS, {"plain SQLite, 64 threads": PLAIN}),
        Row("1,000 grouped jobs, `full`", JOBS, {"the limit with 1,000": JOBS.by("savepoints")}, 0.4),
        Row("grouped callers, 64/10, `full`", CALLERS, {"plain SQLite": PLAIN}, 4),
        Row("grouped callers, 64/10, `normal`", CALLERS.setting(NORMAL), {"plain SQLite": PLAIN.setting(NORMAL)}, 1),
        Row("a lone grouped caller, `normal`", lone, {"an ungrouped one": lone.by("transact")}, 0.95),
        Row("ungrouped callers, 16/16, `normal`", WRITERS, plain_writers, 0.7),
        Row("ungrouped callers, 16/16, `normal`: worst wait", WRITERS, plain_writers, 10, "max_ms"),
    ]


def batches() -> list[Row]:
    def row(title: str, database: str, options: str, target: float) -> Row:
        run = Run("batch", "load", 1, 1, database, options)
        return Row(title, run, {"INSERTs of 500 rows": run.by("batch_by_hand")}, target)

    return [row("rows into SQLite", SQLITE, "", 0.7),
            *(row(f"rows into {server}, with {client}", server, options, 0.9)
              for server in SERVERS for client, options in CLIENTS.items())]


def reads() -> list[Row]:
    crowd, lone = SQLITE_READ._replace(threads=8), MARIADB_READS._replace(threads=1)
    return [
        Row("SQLite read, 1/10", SQLITE_READ, {"a private connection": SQLITE_READ.by("raw_sqlite")}, 0.9),
        Row("SQLite read, 1/10", SQLITE_READ, {"`statistics=false`": SQLITE_READ.setting(UNWATCHED)}, 0.95),
        Row("SQLite read, 1/10", SQLITE_READ, {"HikariCP": SQLITE_READ.by("hikari")}, 3),
        Row("SQLite read, 8/10", crowd, {"a private connection": crowd.by("raw_sqlite")}, 0.9),
        Row("SQLite read, 8/10", crowd, {"libzdb": crowd.by("libzdb")}, 3),
        Row("MariaDB read, 1/10", lone, {"a private connection": lone.by("raw_mysql")}, 0.9),
        Row("MariaDB read, 8/10", MARIADB_READS, {"a private connection": MARIADB_READS.by("raw_mysql")}, 0.9),
        Row("MariaDB read, 8/10", MARIADB_READS, {"libzdb": MARIADB_READS.by("libzdb")}, 2),
    ]


def native_loans() -> list[Row]:
    return [Row(f"{database}, `session_reset={reset}`",
                Run(f"native_{library}", "read", 1, 10, database, f"session_reset={reset}"),
                {"a private connection": Run(f"raw_{library}", "read", 1, 10, database)},
                0.85 if reset == "seen" else None)
            for database, library in ((SQLITE, "sqlite"), (MARIADB, "mysql"))
            for reset in ("seen", "never", "auto", "always")]


def shared_limit() -> list[Row]:
    alone = Run("prefork", "1", 64, 12, MARIADB)
    shared = alone.setting("shared_limit=12&shared_limit_file={data}/places")
    return [Row(f"{workers} workers, `shared_limit=12`", shared._replace(workload=str(workers)),
                {"one process, 64/12": alone}, 0.8) for workers in (8, 64)]


def borrows() -> list[Row]:
    crowd, mob = Run("libpool", "cycle", 32, 16), Run("libpool", "cycle", 1000, 10)
    return [
        Row("hold for 200 µs, 64/8: p99 wait", HOLD, HOLD_PEERS, 5, "p99_ms"),
        Row("hold for 200 µs, 64/8", HOLD, HOLD_PEERS, 0.95),
        Row("borrow and return, 1/10", BORROW, {"`statistics=false`": BORROW.setting(UNWATCHED)}),
        Row("borrow and return, 1/10", BORROW, {"HikariCP": BORROW.by("hikari")}, 3),
        Row("borrow and return, 1/10", BORROW, {"APR": BORROW.by("apr")}, 1.8),
        Row("borrow and return, 32/16", crowd, {"HikariCP": crowd.by("hikari")}, 3),
        Row("borrow and return, 32/16", crowd, {"APR": crowd.by("apr")}, 5),
        Row("borrow and return, 1000/10", mob, {"APR": mob.by("apr")}),
    ]


TABLES = {"SQLite transactions": writes(), "Batches": batches(), "Reads by key": reads(),
          "Native loans": native_loans(), "One limit for many processes": shared_limit(), "Borrowing": borrows()}

VIEWS = [
    View("Durable SQLite transactions", {"libpool, jobs": JOBS, "libpool, threads": CALLERS, "plain SQLite": PLAIN}),
    View("16 SQLite writers", {"libpool": WRITERS, "plain SQLite": WRITERS.by("raw_sqlite")}, "max_ms"),
    View("SQLite reads by key, one thread", {"libpool": SQLITE_READ, "private connection": SQLITE_READ.by("raw_sqlite"),
                                             "HikariCP": SQLITE_READ.by("hikari")}),
    View("MariaDB reads by key, 8 threads", {"libpool": MARIADB_READS,
                                             "private connection": MARIADB_READS.by("raw_mysql"),
                                             "libzdb": MARIADB_READS.by("libzdb")}),
    View("64 threads on 8 connections", {"libpool": HOLD, **HOLD_PEERS}, "p99_ms"),
    View("Borrow and return, one thread", {"libpool": BORROW, "HikariCP": BORROW.by("hikari"), "APR": BORROW.by("apr")}),
]
