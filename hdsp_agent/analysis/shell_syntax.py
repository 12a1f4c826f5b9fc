"""Splits a shell script into simple commands. Forgiving: any text gives some result.

`shlex` cannot do this: it knows nothing of substitutions, here-documents or which words were quoted.
"""

import re
from dataclasses import dataclass, field

from hdsp_agent.analysis.effects import SCRATCH, UNKNOWN

VARIABLE = re.compile("\ue002(\\w+)\ue003")
"""How a `$name` appears in a word, so that it differs from a quoted dollar sign."""
SPLITS = "\ue004"
"""Marks a word with an unquoted variable, whose value the shell splits at spaces."""

BLANK = re.compile(r"(?:[ \t\r]|\\\r?\n)+|#[^\n]*")
REDIRECT = re.compile(r"(?:\d*|&)(>>|>\||>&|>|<<<|<<-?|<&|<)(?!\()[ \t]*")
SEPARATOR = re.compile(r"&&|\|\||\|&?|[;&\n()]")
DOLLAR = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?\?[^}]*)?\}|\{[^}]*\}|[@*#?$!])")
MAX_DEPTH = 20


@dataclass
class ShellCommand:
    words: list[str] = field(default_factory=list)
    """A subshell opens and closes with a command of the one word "(" or ")"."""
    redirects: list[tuple[str, str]] = field(default_factory=list)
    stdin: str = ""
    piped_from: "ShellCommand | None" = None
    text: str = ""


def split_commands(script: str) -> list[ShellCommand]:
    """In the order in which they would start: a substitution comes before the command that holds it."""
    scanner = _Scanner(script)
    scanner.scan()
    return scanner.commands


class _Scanner:
    def __init__(self, script: str) -> None:
        self.script = script
        self.at = 0
        self.depth = 0
        self.commands: list[ShellCommand] = []
        self.awaiting_documents: list[tuple[ShellCommand, str]] = []

    def scan(self, closer: str = "") -> None:
        command, start, open_brackets = ShellCommand(), self.at, 0
        while self.at < len(self.script):
            here = self.at
            if self.script[here] == closer and (closer == "`" or not open_brackets):
                break
            if self._take(BLANK):
                continue
            if redirect := self._take(REDIRECT):
                self._redirect(command, redirect[1], self._word(closer))
            elif separator := self._take(SEPARATOR):
                mark = separator.group()
                if mark == "\n" and command.piped_from and not command.words:
                    self._read_documents()
                    continue
                self._finish(command, start, here)
                if mark in "()":
                    open_brackets = max(open_brackets + (1 if mark == "(" else -1), 0)
                    self.commands.append(ShellCommand([mark]))
                elif mark == "\n":
                    self._read_documents()
                command, start = ShellCommand(piped_from=command if mark in ("|", "|&") else None), self.at
            else:
                command.words.append(self._word(closer))
        self._finish(command, start, self.at)
        self.at += 1

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.script, self.at):
            self.at = match.end()
        return match

    def _finish(self, command: ShellCommand, start: int, end: int) -> None:
        if command.words or command.redirects:
            line_start = self.script.rfind("\n", 0, start) + 1
            line_end = self.script.find("\n", end)
            command.text = self.script[line_start : line_end if line_end >= 0 else None].strip()
            self.commands.append(command)

    def _redirect(self, command: ShellCommand, operator: str, word: str) -> None:
        if operator == "<<<":
            command.stdin = word
        elif operator.startswith("<<"):
            self.awaiting_documents.append((command, word))
        elif not (operator.endswith("&") and (word.isdigit() or word == "-")):
            command.redirects.append((operator, word))

    def _read_documents(self) -> None:
        for command, delimiter in self.awaiting_documents:
            end = re.compile(rf"^[ \t]*{re.escape(delimiter)}\r?$", re.MULTILINE).search(self.script, self.at)
            command.stdin = self.script[self.at : end.start() if end else None]
            self.at = end.end() if end else len(self.script)
        self.awaiting_documents = []

    def _word(self, closer: str) -> str:
        word, quote = "", ""
        while self.at < len(self.script):
            char, pair = self.script[self.at], self.script[self.at : self.at + 2]
            if quote == "'" and char != "'":
                word += char
            elif char == "\\":
                escapes = not quote or pair[1:] in '$`"\\\n'
                word += pair[1:].replace("\n", "") if escapes else pair
                self.at += 1
            elif char in "'\"" and quote in ("", char):
                quote = "" if quote else char
            elif pair == "$(" or (not quote and pair in ("<(", ">(")) or (char == "`" and closer != "`"):
                word += self._substitution("`" if char == "`" else ")")
                continue
            elif dollar := self._take(DOLLAR):
                name = dollar[1] or dollar[2]
                word += f"\ue002{name}\ue003" if name else UNKNOWN
                word += "" if quote else SPLITS
                continue
            elif not quote and char in " \t\r\n;&|()<>`":
                break
            else:
                word += char
            self.at += 1
        return word

    def _substitution(self, closer: str) -> str:
        if self.script.startswith("$((", self.at):
            end = self.script.find("))", self.at)
            self.at = end + 2 if end >= 0 else len(self.script)
            return UNKNOWN
        self.at += 1 if closer == "`" else 2
        if self.depth >= MAX_DEPTH:
            return UNKNOWN
        self.commands.append(ShellCommand(["("]))
        self.depth += 1
        self.scan(closer)
        self.depth -= 1
        program = self.commands[-1].words[:1]
        self.commands.append(ShellCommand([")"]))
        return SCRATCH if program == ["mktemp"] else "." if program == ["pwd"] else UNKNOWN
