"""Chooses the reader for a file: by its first bytes where they show it, since names are often wrong."""

import lzma
import zipfile
import zlib
from pathlib import Path, PurePath

from hdsp_agent.data.tables.profile import Profile
from hdsp_agent.protocol.base import AgentError

DELIMITED = {".csv", ".tsv", ".tab", ".psv"}
JSON = {".json", ".jsonl", ".ndjson"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
PACKED = {".gz", ".bz2", ".xz", ".zip"}


def is_table(path: str | PurePath) -> bool:
    """Whether the name is that of a data file. `profile_file` also takes others, such as `.txt`."""
    return _suffix(path) in DELIMITED | JSON or PurePath(path).suffix.lower() in WORKBOOKS | PARQUET


def profile_file(path: Path, shown_as: str, *, sheet: str | None = None) -> Profile:
    """Profile a data file; `shown_as` is the path that `read_with` names. Blocks."""
    if not path.is_file():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise AgentError("file_not_found", f"{shown_as} {cause}.", "Give the path of a data file.")
    try:
        return _profile(path, shown_as, sheet)
    except PermissionError as error:
        hint = "Check its permissions, and close any program that has it open."
        raise AgentError("file_unreadable", f"{shown_as} may not be read.", hint) from error
    except RecursionError as error:
        raise AgentError("not_a_table", f"{shown_as} is nested too deeply.", "Flatten it first.") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        message = f"{shown_as} is damaged or cut short ({error})."
        raise AgentError("file_damaged", message, "Download or export it again.") from error


def _profile(path: Path, shown_as: str, sheet: str | None) -> Profile:
    # Imported here, so that `is_table` costs nothing.
    from hdsp_agent.data.tables import delimited, json_records, parquet, source, workbook

    with path.open("rb") as file:
        magic = file.read(4)
    if not magic:
        raise source.empty_file(shown_as)
    if magic == b"\xd0\xcf\x11\xe0" or (magic == b"PK\x03\x04" and path.suffix.lower() != ".zip"):
        return workbook.profile_workbook(path, shown_as, sheet)
    if sheet is not None:
        raise AgentError("no_such_sheet", f"{shown_as} is not a workbook.", "Leave out the sheet.")
    if path.suffix.lower() in PARQUET or (magic == b"PAR1" and _suffix(path) not in DELIMITED):
        return parquet.profile_parquet(path, shown_as)
    text = source.TextSource(path, shown_as)
    if _suffix(path) in JSON or json_records.looks_like_json(text.head):
        return json_records.profile_json(text)
    return delimited.profile_delimited(text)


def _suffix(path: str | PurePath) -> str:
    name = PurePath(path)
    return (PurePath(name.stem) if name.suffix.lower() in PACKED else name).suffix.lower()
