"""A command's result in few words, for a model. A test run becomes a list of its failures."""

import re
from collections.abc import Callable

from hdsp_agent.protocol.evidence import CommandResult
from hdsp_agent.protocol.text import clip, count, one_line

MAX_FAILURES = 12

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RUNS_TESTS = re.compile(r"\b(?:py\.?test|test|tests|jest|vitest|tox|nox|npm t)\b")
_PYTEST_TOTALS = re.compile(r"^(?:=+ )?(\d+ (?:passed|failed|error|skipped).* in [\d.]+s)", re.MULTILINE)
_PYTEST_FAILURE = re.compile(r"^(?:FAILED|ERROR) (\S+?\.py(?:::.+?)?)(?: - (.*))?$", re.MULTILINE)
_PYTEST_SECTION = re.compile(r"^_+ (?:ERROR (?:at \w+ of|collecting) )?(\S.*?) _+$", re.MULTILINE)
_JS_TOTALS = re.compile(r"^ *Tests:? +(\d+ (?:passed|failed|skipped|total).*|no tests)", re.MULTILINE)
_JS_FAILURE = re.compile(r"^(?: +● (?!Console$)| FAIL  )(.+)$", re.MULTILINE)
_NODE_TOTALS = re.compile(r"^[#ℹ] pass (\d+)\n[#ℹ] fail (\d+)$", re.MULTILINE)
_NODE_FAILURE = re.compile(r"^ *(?:not ok \d+ - (.+)|✖ (.+) \([\d.]+ms\))$", re.MULTILINE)
_TAP_ERROR = re.compile(r"^ *error: (?:\|-)?(.*?)\n *code:", re.MULTILINE | re.DOTALL)
_END_OF_JS_MESSAGE = re.compile(r"^ *(?:at |❯ |>? *\d+ ?\||⎯)", re.MULTILINE)

TestRun = tuple[str, list[str]]
"""The totals, and a line for each failure."""


def describe_command(result: CommandResult, *, share_values: bool = True, limit: int = 3000) -> str:
    """The status and about `limit` characters of output. Without `share_values`, only the output's size."""
    status = f"Exit status {result.exit_status}."
    if result.exit_status is None:
        status = f"Ended at its time limit, after {result.seconds:.0f} s."
    streams = {"stdout": _plain(result.stdout), "stderr": _plain(result.stderr)}
    streams = {name: text for name, text in streams.items() if text}
    if not streams:
        return f"{status} No output."
    if not share_values:
        sizes = ", ".join(f"{name} {count(len(text), 'character')}" for name, text in streams.items())
        return f"{status} The output is withheld ({sizes})."
    if report := _test_report(result, "\n".join(streams.values())):
        return f"{status} {clip(report, limit)}"
    # A short stream leaves its share to the other.
    shortest = min(map(len, streams.values())) if len(streams) > 1 else 0
    share = max(limit - min(shortest, limit // 2), 2)
    return "\n".join([status, *(f"{name}:\n{clip(text, share)}" for name, text in streams.items())])


def _plain(text: str) -> str:
    """As a terminal would leave it: no colour codes, and only the last state of a progress bar."""
    lines = _COLOUR.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines).strip("\n")


def _test_report(result: CommandResult, text: str) -> str:
    if result.exit_status is None or not _RUNS_TESTS.search(result.command):
        return ""
    readers: list[Callable[[str], TestRun | None]] = [_read_pytest, _read_jest_or_vitest, _read_node]
    totals, failures = next(filter(None, (read(text) for read in readers)), ("", []))
    if not failures:
        # Anything else that went wrong, or that ran beside the tests, needs the whole output.
        is_alone = not re.search(r"[;&|\n]", result.command)
        return f"Tests: {totals}" if totals and result.exit_status == 0 and is_alone else ""
    lines = [f"- {one_line(failure, 300)}" for failure in dict.fromkeys(failures)]
    more = [f"... and {len(lines) - MAX_FAILURES} more"] if len(lines) > MAX_FAILURES else []
    return "\n".join([f"Tests: {totals}", *lines[:MAX_FAILURES], *more])


def _sections(heading: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    """Each heading's title, with the text up to the next heading."""
    matches = list(heading.finditer(text))
    ends = [*(match.start() for match in matches[1:]), len(text)]
    return [(m[m.lastindex or 0], text[m.end() : end]) for m, end in zip(matches, ends, strict=False)]


def _read_pytest(text: str) -> TestRun | None:
    if not (totals := _PYTEST_TOTALS.findall(text)):
        return None
    sections = _sections(_PYTEST_SECTION, text)
    failures = []
    for test, brief in _PYTEST_FAILURE.findall(text):
        # The closing list cuts each message at the terminal's width; the test's own section has it whole.
        title = test.partition("::")[2].replace("::", ".") or test
        index = next((index for index, section in enumerate(sections) if section[0] == title), None)
        body = "" if index is None else sections.pop(index)[1]
        message = " ".join(re.findall(r"^E +(.*)", body, re.MULTILINE)[:4]) or brief
        place = "".join(f" ({at})" for at in re.findall(r"^(\S+\.py:\d+):", body, re.MULTILINE)[-1:])
        failures.append(f"{test}{place}: {message}".removesuffix(": "))
    return totals[-1], failures


def _read_jest_or_vitest(text: str) -> TestRun | None:
    if not (totals := _JS_TOTALS.findall(text)):
        return None
    return totals[-1], [f"{name}: {_js_message(body)}" for name, body in _sections(_JS_FAILURE, text)]


def _read_node(text: str) -> TestRun | None:
    if not (totals := _NODE_TOTALS.search(text)):
        return None
    failures = []
    for name, body in _sections(_NODE_FAILURE, text.rpartition("✖ failing tests:")[2]):
        if "subtestsFailed" not in body.partition("...\n")[0]:
            error = _TAP_ERROR.search(body)
            failures.append(f"{name}: {error[1] if error else _js_message(body)}")
    return f"{totals[2]} failed, {totals[1]} passed", failures


def _js_message(body: str) -> str:
    return _END_OF_JS_MESSAGE.split(body, maxsplit=1)[0].strip()
