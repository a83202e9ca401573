"""The programs, and the databases that they run on. Each database is set up when it is first needed."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JARS = ("HikariCP", "slf4j-api", "slf4j-nop", "sqlite-jdbc")

SQLITE, MARIADB, MYSQL, SPARE = "SQLite", "MariaDB", "MySQL", "spare"
# Oracle's server and client library are measured only if this names their installation.
HAS_ORACLE = bool(os.environ.get("MYSQL_PREFIX"))


def output_of(arguments: list[str]) -> str:
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True, timeout=300).stdout.strip()


def measure(arguments: list[str]) -> dict[str, float]:
    return dict(json.loads(output_of(arguments)))


@dataclass
class Stage:
    build: Path
    data: Path  # scripts/bench ends the servers in here
    urls: dict[str, str] = field(default_factory=dict)

    def program(self, name: str) -> list[str]:
        programs = self.build / "programs"
        if name != "hikari":
            return [str(programs / name)]
        return ["java", "-cp", ":".join([str(programs), *(f"/usr/share/java/{jar}.jar" for jar in JARS)]), "Race"]

    def url(self, database: str, options: str = "") -> str:
        """`options` is a query string, in which {build} and {data} stand for those folders."""
        if database not in self.urls:
            self.urls[database] = self.set_up(database)
        query = options.format(build=self.build, data=self.data)
        return self.urls[database] + (f"?{query}" if query else "")

    def folder(self, server: str) -> Path:
        return self.data / f"server-{server}"

    def set_up(self, database: str) -> str:
        url = f"sqlite://{self.data}/race.db"
        if database != SQLITE:
            kind = "mysql" if database == MYSQL else "mariadb"
            url = output_of([f"{ROOT}/scripts/server", "start", kind, str(self.folder(database))])
        output_of([*self.program("populate"), url])
        return url
