"""Parse unified diffs and OpenAI's patch format. Line counts are not trusted: models get them wrong."""

import re
from dataclasses import dataclass, field

from hdsp_agent.editing.edit import EditError, Hunk
from hdsp_agent.editing.lines import join_lines

OPENINGS = ("@@", "*** Begin Patch", "*** Update File:", "*** Add File:")
_NUMBERED = re.compile(r"@@+ *-(\d{1,9})(?:,(\d{1,9}))?")
_UNNUMBERED = re.compile(r"@@[ .@]*")
_FILE = re.compile(r"\*\*\* (Update File|Add File|Delete File|Move to):(.*)")


@dataclass
class _PartialHunk:
    line: int | None = None
    old_count: int | None = None
    anchors: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    at_end: bool = False

    @property
    def lacks_one_old_line(self) -> bool:
        return self.old_count == 1 + sum(not row.startswith(("+", "\\")) for row in self.rows)


def parse_patch(lines: list[str], text: str) -> list[Hunk]:
    first = next(index for index, line in enumerate(lines) if line.startswith(OPENINGS))
    if lines[first].startswith("@@"):
        drafts = _read_unified(lines, first)
    else:
        drafts = _read_openai(lines[first:], text)
    return [hunk for draft in drafts if (hunk := _finish(draft)).search != hunk.replace or hunk.at_end]


def _read_unified(lines: list[str], first: int) -> list[_PartialHunk]:
    fenced = any(line.startswith("```") for line in lines[:first])
    names = {line[4:].split("\t")[0] for line in lines[:first] if line.startswith("+++ ")}
    drafts: list[_PartialHunk] = []
    draft = None
    for index, line in enumerate(lines[first:], first):
        if line.startswith("@@"):
            draft = _open_hunk(line, drafts)
        elif _is_file_header(lines[index : index + 3]) and not (draft and draft.lacks_one_old_line):
            names.add(lines[index + 1][4:].split("\t")[0])
            draft = None
        elif line.startswith("diff --git ") or (fenced and line.rstrip() == "```"):
            draft = None
        elif draft:
            draft.rows.append(line)
    _require_one_file(names)
    return drafts


def _is_file_header(lines: list[str]) -> bool:
    return len(lines) == 3 and all(map(str.startswith, lines, ("--- ", "+++ ", "@@")))


def _read_openai(lines: list[str], text: str) -> list[_PartialHunk]:
    end = next((index for index, line in enumerate(lines) if line.rstrip() == "*** End Patch"), None)
    if end is None and lines[0].startswith("*** Begin Patch"):
        raise EditError(
            "bad_edit", "The patch has no '*** End Patch' line.", "It may be cut off: send it again."
        )
    if end is not None and any(line.startswith(OPENINGS) for line in lines[end:]):
        raise EditError("bad_edit", "More changes follow '*** End Patch'.", "Send them all in one patch.")
    names = set()
    drafts = [_PartialHunk()]
    for line in lines[:end]:
        if header := _FILE.match(line):
            if header[1] in ("Delete File", "Move to") or (header[1] == "Add File" and text):
                raise EditError(
                    "bad_edit", f"'{header[1]}' cannot be applied to this text.", "Use '*** Update File:'."
                )
            names.add(header[2].strip())
            drafts.append(_PartialHunk())
        elif line.startswith("@@"):
            _open_hunk(line, drafts)
        elif line.rstrip() == "*** End of File":
            drafts[-1].at_end = True
        elif not line.startswith("*** Begin Patch"):
            drafts[-1].rows.append(line)
    _require_one_file(names)
    return drafts


def _require_one_file(names: set[str]) -> None:
    if len(names) > 1:
        raise EditError("bad_edit", f"The patch changes {len(names)} files.", "Send one patch for each file.")


def _open_hunk(header: str, drafts: list[_PartialHunk]) -> _PartialHunk:
    # Headers in a row narrow down one place: a class, then its method.
    if not drafts or drafts[-1].rows:
        drafts.append(_PartialHunk())
    draft = drafts[-1]
    if numbers := _NUMBERED.match(header):
        draft.line, draft.old_count = int(numbers[1]) or None, int(numbers[2] or 1)
    elif not _UNNUMBERED.fullmatch(header):
        draft.anchors.append(header.strip("@ "))
    return draft


def _finish(draft: _PartialHunk) -> Hunk:
    rows = draft.rows
    # Unmarked lines at the end are prose. Elsewhere they are context that lost its leading space.
    while rows and not rows[-1].startswith((" ", "+", "-", "\\")):
        rows.pop()
    old: list[str] = []
    new: list[str] = []
    unterminated = set()
    mark = " "
    for row in rows:
        if row.startswith("\\ "):
            unterminated.add(mark)
            continue
        mark, line = (row[0], row[1:]) if row.startswith((" ", "+", "-")) else (" ", row)
        if mark != "+":
            old.append(line)
        if mark != "-":
            new.append(line)
    return Hunk(
        join_lines(old),
        join_lines(new),
        line=draft.line,
        whole_lines=True,
        anchors=tuple(draft.anchors),
        at_end=draft.at_end or bool(unterminated),
        final_newline=unterminated == {"-"} if unterminated in ({"-"}, {"+"}) else None,
    )
