"""The lists of what there is: Proben1's files and OpenML's suites, pinned in the package or kept in a mirror."""

import csv
import io
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from fairtrial.errors import UserError
from fairtrial.files import write_text

PINNED = Path(__file__).parent / "pinned"


@dataclass(frozen=True)
class Proben1File:
    path: str  # from the root of the Proben1 repository
    sha256: str
    size: int
    rows: int
    features: int


@dataclass(frozen=True)
class Member:
    """A row of suites.csv."""

    suite: int | None
    task_type: str | None
    name: str
    task_id: int
    rows: int | None = None
    features: int | None = None


@cache
def proben1_files() -> dict[str, Proben1File]:
    with (PINNED / "proben1.csv").open(newline="") as stream:
        return {
            Path(row["path"]).stem: Proben1File(
                row["path"], row["sha256"], int(row["bytes"]), int(row["rows"]), int(row["features"])
            )
            for row in csv.DictReader(stream)
        }


@cache
def pinned_members() -> list[Member]:
    return _read_members(PINNED / "suites.csv")


def listed_members(folder: Path) -> list[Member]:
    """The tasks that a mirror, or the folder of downloads, lists."""
    path = suites_file(folder)
    return _read_members(path) if path.is_file() else []


def suites_file(folder: Path) -> Path:
    return folder / "openml" / "suites.csv"


def checksum_file(downloaded: Path) -> Path:
    return downloaded.parent / "checksums" / f"{downloaded.stem}.sha256"


def recorded_checksum(downloaded: Path) -> str | None:
    """The SHA-256 that an OpenML table had when it was downloaded."""
    path = checksum_file(downloaded)
    return path.read_text(errors="replace").strip() if path.is_file() else None


def add_members(folder: Path, members: list[Member]) -> None:
    """Append to a folder's suites.csv, keeping whatever rows and columns it has. The caller holds the lock."""
    path = suites_file(folder)
    rows = [*(_read_rows(path) if path.is_file() else []), *map(asdict, members)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0] | rows[-1]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, text.getvalue())


def _read_rows(path: Path) -> list[dict[str, str]]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as stream:
            reader = csv.DictReader(stream, restval="", skipinitialspace=True)
            rows = list(reader)
            absent = [column for column in ("task_id", "name", "task_type") if column not in (reader.fieldnames or [])]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"Cannot read {path}: {error}.") from error
    if absent:
        raise UserError(f"{path} lacks the columns {', '.join(absent)}.")
    if any(None in row for row in rows):
        raise UserError(f"{path} has more cells in a row than names in its header.")
    return rows


def _read_members(path: Path) -> list[Member]:
    members = []
    for line, row in enumerate(_read_rows(path), 2):
        task_type = row["task_type"].strip().lower() or None
        if task_type not in (None, "regression", "classification"):
            raise UserError(f"{path}, line {line}: task_type must be regression or classification, not '{task_type}'.")
        try:
            suite, rows, features = (int(row[key]) if row.get(key) else None for key in ("suite", "rows", "features"))
            members.append(Member(suite, task_type, row["name"], int(row["task_id"]), rows, features))
        except ValueError as error:
            raise UserError(f"{path}, line {line}: suite, task_id, rows and features must be whole numbers.") from error
    return members
