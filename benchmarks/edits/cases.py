"""Generate edits over real code, each with a slip that models make and a result known by construction.

Nothing here uses the edit engine. An edit is a list of rows: (" " kept, "-" removed or "+" added, the line).
"""

import random
import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path

NAME = re.compile(r"[A-Za-z_]{4,}")


@dataclass
class Case:
    kind: str
    text: str
    edits: object
    expected: str | None  # None: only a refusal is right


@dataclass
class Draft:
    lines: list[str]
    start: int
    rows: list[tuple[str, str]]

    @property
    def stop(self):
        return self.start + len(side(self.rows, "-"))

    @property
    def result(self):
        return self.lines[: self.start] + side(self.rows, "+") + self.lines[self.stop :]


def side(rows, mark):
    return [line for each, line in rows if each in (" ", mark)]


def joined(lines, end="\n"):
    return "".join(line + end for line in lines)


def indent(line):
    return line[: len(line) - len(line.lstrip())]


def sources():
    """The standard library's top-level modules of 100 to 1,500 lines."""
    texts = (path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py")))
    files = [text.removesuffix("\n").split("\n") for text in texts if "\t" not in text and "\f" not in text]
    return [lines for lines in files if 100 <= len(lines) <= 1500]


def occurrences(lines, quoted):
    text, wanted = ("\n" + joined(" ".join(x.split()) for x in part if x.strip()) for part in (lines, quoted))
    return len(re.findall(f"(?={re.escape(wanted)})", text))


def reword(rng, line):
    word = rng.choice(list(NAME.finditer(line)))
    return line[: word.start()] + rng.choice(["checked", "fallback", "total_rows"]) + line[word.end() :]


def change(rng, line):
    pad = indent(line)
    deeper = pad + "    " * line.endswith(":")
    return rng.choice(
        [
            [("-", line), ("+", reword(rng, line))],
            [("-", line), ("+", reword(rng, line))],
            [(" ", line), ("+", f"{deeper}log.debug('reached', {rng.randrange(999)})")],
            [("+", f"{pad}if limit is None:"), ("+", f'{pad}    raise ValueError("no limit")'), (" ", line)],
            [("-", line)],
            [("-", line), ("+", f"{pad}with guard:"), ("+", f"    {line}")],
            [("-", line), ("+", f"{pad}outcome = compute()"), ("+", f"{pad}notify(outcome)")],
        ]
    )


def draft(rng, lines, *, copies=1):
    """One or two changes within 3 to 14 lines, which occur once in the file, or several times."""
    start = rng.randrange(len(lines) - 14)
    quoted = lines[start : start + rng.randint(3, 14) if copies == 1 else start + rng.randint(1, 3)]
    targets = [index for index, line in enumerate(quoted) if NAME.search(line)]
    if not (targets and quoted[0].strip() and quoted[-1].strip()):
        return None
    if min(occurrences(lines, quoted), 2) != copies:
        return None
    chosen = rng.sample(targets, min(len(targets), rng.choice([1, 1, 2])))
    # Two changes that touch read as one, which has other results too.
    if len(chosen) == 2 and not any(line.strip() for line in quoted[min(chosen) + 1 : max(chosen)]):
        return None
    rows = [
        row for i, line in enumerate(quoted) for row in (change(rng, line) if i in chosen else [(" ", line)])
    ]
    return Draft(lines, start, rows) if side(rows, "+") and side(rows, "+") != quoted else None


def each_line(function):
    return lambda rng, rows: [(mark, function(line) if line.strip() else line) for mark, line in rows]


def with_tabs(line):
    levels, spaces = divmod(len(indent(line)), 4)
    return "\t" * levels + " " * spaces + line.lstrip()


def dedented(rng, rows):
    least = min(len(indent(line)) for _, line in rows if line.strip())
    return [(mark, line[least:]) for mark, line in rows]


def two_spaces(rng, rows):
    if any(len(indent(line)) % 4 for _, line in rows):
        return rows
    return [(mark, line[len(indent(line)) // 2 :]) for mark, line in rows]


def without_blanks(rng, rows):
    return [row for row in rows if row[1].strip()]


def curly(rng, rows):
    table = str.maketrans({"'": "’", '"': "”"})
    if not any("'" in line or '"' in line for line in side(rows, "-")):
        return rows
    return [(mark, line.translate(table)) for mark, line in rows]


def in_context(function, pattern=NAME, *, inner=False):
    def slip(rng, rows):
        among = range(1, len(rows) - 1) if inner else range(len(rows))
        context = [index for index in among if rows[index][0] == " " and re.search(pattern, rows[index][1])]
        if not context:
            return rows
        index = rng.choice(context)
        # Next to a change, a line left out leaves the order of the result open.
        if inner and {rows[index - 1][0], rows[index + 1][0]} != {" "}:
            return rows
        return rows[:index] + [(" ", line) for line in function(rng, rows[index][1])] + rows[index + 1 :]

    return slip


def typo(rng, line):
    word = rng.choice(list(NAME.finditer(line)))
    at = rng.randrange(word.start(), word.end() - 1)
    return [line[:at] + rng.choice([line[at + 1], line[at + 1] + line[at]]) + line[at + 2 :]]


mistyped = in_context(typo)
SLIPS = {
    "trailing spaces": each_line(lambda line: line + "  "),
    "dedented": dedented,
    "over-indented": each_line(lambda line: "    " + line),
    "tabs for spaces": each_line(with_tabs),
    "two spaces for four": two_spaces,
    "blank lines dropped": without_blanks,
    "curly quotes": curly,
    "typo in context": mistyped,
    "context respaced": in_context(
        lambda rng, line: [line.replace(", ", ",").replace(" = ", "=")], r", | = "
    ),
    "comment reworded": in_context(lambda rng, line: [reword(rng, line)], r"^\s*#.*[a-z]{4}"),
    "name misremembered": in_context(lambda rng, line: [reword(rng, line)], r"[a-z]{4}.* = "),
    "comment dropped": in_context(lambda rng, line: [], r"^\s*#", inner=True),
    "dedented, blanks, typo": lambda rng, rows: mistyped(rng, without_blanks(rng, dedented(rng, rows))),
}


def as_list(old, new, end="\n"):
    return [{"search": joined(old).removesuffix("\n") + end, "replace": joined(new).removesuffix("\n") + end}]


def as_block(old, new):
    return f"<<<<<<< SEARCH\n{joined(old)}=======\n{joined(new)}>>>>>>> REPLACE\n"


def render(rng, rows, start=None):
    """The edit in one of the four formats. A diff's line numbers are up to 30 off, or missing."""
    old, new = side(rows, "-"), side(rows, "+")
    body = joined(mark + line for mark, line in rows)
    number = max(1, (start or 0) + rng.randint(-30, 30))
    header = "@@ ... @@" if start is None else f"@@ -{number},{len(old)} +{number},{len(new)} @@"
    return rng.choice(
        [
            as_list(old, new),
            as_list(old, new, end=""),
            as_block(old, new),
            f"--- a/module.py\n+++ b/module.py\n{header}\n{body}",
            f"*** Begin Patch\n*** Update File: module.py\n@@\n{body}*** End Patch\n",
        ]
    )


def slipped(name):
    def make(rng, edit, files):
        rows = SLIPS[name](rng, edit.rows)
        # The slip must show in the quoted lines: after an exact quotation, new lines are taken as sent.
        if side(rows, "-") != side(edit.rows, "-"):
            return joined(edit.lines), render(rng, rows, edit.start), joined(edit.result)
        return None

    return make


def in_file(convert, end="\n"):
    """The edit is true to the original, and the file is the one with other habits."""

    def make(rng, edit, files):
        if convert is not str and all(convert(line) == line for line in side(edit.rows, "-")):
            return None
        before, after = (joined(map(convert, lines), end) for lines in (edit.lines, edit.result))
        return before, render(rng, edit.rows, edit.start), after

    return make


def search_alone(rng, edit, files):
    slip = SLIPS[
        rng.choice(["trailing spaces", "dedented", "tabs for spaces", "curly quotes", "typo in context"])
    ]
    old = side(slip(rng, edit.rows), "-")
    if old != side(edit.rows, "-"):
        return joined(edit.lines), as_block(old, side(edit.rows, "+")), joined(edit.result)
    return None


def numbered(rng, edit, files):
    gutter = rng.choice(["{}: ", "{:>4} | ", "{:>6}\t", "{:>5}→", "{}|"])
    old, new = (
        [gutter.format(edit.start + n) + x for n, x in enumerate(side(edit.rows, m), 1)] for m in "-+"
    )
    return joined(edit.lines), as_list(old, rng.choice([new, side(edit.rows, "+")])), joined(edit.result)


def repeated(rng, edit, files):
    while not (twin := draft(rng, rng.choice(files), copies=2)):
        pass
    old = side(twin.rows, "-")
    if sum(twin.lines[i : i + len(old)] == old for i in range(len(twin.lines))) > 1:
        return joined(twin.lines), render(rng, twin.rows), None
    return None


def copied_and_slipped(rng, edit, files):
    rows = rng.choice(list(SLIPS.values()))(rng, edit.rows)
    return joined(edit.lines + edit.lines[edit.start : edit.stop]), render(rng, rows), None


def other_file(rng, edit, files):
    other = rng.choice(files)
    if not occurrences(other, side(edit.rows, "-")):
        return joined(other), render(rng, edit.rows, edit.start), None
    return None


def target_deleted(rng, edit, files):
    """The quoted code is gone, and whatever resembles it in the same file is a decoy."""
    return (
        joined(edit.lines[: edit.start] + edit.lines[edit.stop :]),
        render(rng, edit.rows, edit.start),
        None,
    )


def target_changed(rng, edit, files):
    marks = [mark for mark, _ in edit.rows if mark != "+"]
    if "-" not in marks:
        return None
    lines, index = list(edit.lines), edit.start + marks.index("-")
    lines[index] = rng.choice([typo(rng, lines[index])[0], lines[index] + " + 1"])
    if lines != edit.lines and lines[index] not in side(edit.rows, "+"):
        # Whole lines only: as a fragment, the old line is still there in front of the " + 1".
        return joined(lines), as_block(side(edit.rows, "-"), side(edit.rows, "+")), None
    return None


def applied_twice(rng, edit, files):
    return joined(edit.result), render(rng, edit.rows, edit.start), None


def elided(rng, edit, files):
    old = edit.lines[edit.start : edit.start + 14]
    note = rng.choice(
        ["# ... rest unchanged ...", "# ... existing code ...", "# (rest of the function as before)"]
    )
    if sum(bool(line.strip()) for line in old[2:]) > 2:
        return joined(edit.lines), as_list(old, [*old[:2], indent(old[1]) + note]), None
    return None


def cut_off(rng, edit, files):
    block = as_block(side(edit.rows, "-"), side(edit.rows, "+"))
    return joined(edit.lines), block[: rng.randrange(20, len(block) - 10)], None


KINDS = {
    "exact": in_file(str),
    "CRLF file": in_file(str, "\r\n"),
    "spaces for tabs": in_file(lambda line: with_tabs(line) if line.strip() else line),
    **{name: slipped(name) for name in SLIPS},
    "slip in search only": search_alone,
    "line numbers pasted": numbered,
    "refuse: several matches": repeated,
    "refuse: copy and a slip": copied_and_slipped,
    "refuse: other file": other_file,
    "refuse: target deleted": target_deleted,
    "refuse: target changed": target_changed,
    "refuse: applied twice": applied_twice,
    "refuse: elision": elided,
    "refuse: cut off": cut_off,
}


def generate(seed, per_kind):
    rng = random.Random(seed)
    files = sources()
    for kind, make in KINDS.items():
        made = 0
        while made < per_kind:
            edit = draft(rng, rng.choice(files))
            if parts := edit and make(rng, edit, files):
                made += 1
                yield Case(kind, *parts)
