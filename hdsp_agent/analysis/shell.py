"""Follows a shell script: its variables, its folder, and the commands that run other commands."""

import posixpath
import re
from collections.abc import Callable
from itertools import islice, product, takewhile

from hdsp_agent.analysis.effects import UNKNOWN, Effects
from hdsp_agent.analysis.programs import DATABASE_CLIENTS, RULES, operands, option
from hdsp_agent.analysis.r import read_r
from hdsp_agent.analysis.shell_syntax import SPLITS, VARIABLE, ShellCommand, split_commands

SHELLS = {"bash", "sh", "zsh", "dash", "ksh"}
KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{", "export", "local", "readonly"}
# Programs that run the rest of their line, with their options that take a value.
LAUNCHERS = {
    **dict.fromkeys(("nohup", "time", "command", "builtin", "exec", "stdbuf", "busybox"), ()),
    "sudo": ("-u", "-g"),
    "env": ("-u",),
    "nice": ("-n",),
    "timeout": ("-s", "-k"),
    "xargs": ("-n", "-P", "-I", "-L", "-d"),
    "parallel": ("-j",),
}
NEVER_READS = {
    *("echo", "printf", "ls", "touch", "rm", "test", "[", "[["),
    *("chmod", "stat", "find", "git", "tee"),
}
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
BRACES = re.compile(r"\{([^{}\s]*(?:,|\.\.)[^{}\s]*)\}")
MAX_NESTED_SHELLS = 5
MAX_VARIANTS = 64
MAX_WORD_LENGTH = 100_000


class ShellReader:
    def __init__(self, effects: Effects, read_python: Callable[[str], None], depth: int = 0) -> None:
        self.effects = effects
        self.read_python = read_python
        self.depth = depth
        self.variables = {"HOME": ["~"], "PWD": ["."]}

    def read(self, script: str, *, keep_line: bool = False) -> None:
        """A `cd` lasts only as long as its shell. `keep_line` reports the caller's line, not the script's."""
        folders = [self.effects.folder]
        for command in split_commands(script):
            if command.words == ["("]:
                folders.append(self.effects.folder)
            elif command.words == [")"]:
                self.effects.folder = folders.pop() if len(folders) > 1 else self.effects.folder
            else:
                self.effects.code = self.effects.code if keep_line else command.text
                self._read_command(command)
        self.effects.folder = folders[0]

    def run(self, words: list[str], command: ShellCommand) -> None:
        if not words:
            return
        program, arguments = _program_name(words[0]), words[1:]
        if program in LAUNCHERS:
            self._launch(program, arguments, command)
        elif program in ("uv", "conda", "poetry", "pipenv", "pixi") and arguments[:1] == ["run"]:
            self.run(_after_options(arguments[1:], ("-n", "-p", "--name", "--with")), command)
        elif program in ("cd", "pushd", "popd"):
            default = "~" if program == "cd" and not arguments else UNKNOWN
            self.effects.change_folder(next(iter(operands(arguments)), default))
        elif program == "find":
            self._find(arguments, command)
        elif program in (*SHELLS, "eval", "python", "Rscript", "R") or words[0] == UNKNOWN:
            self._interpret(program, arguments, command)
        else:
            self._apply_rule(program, arguments, command)

    def _read_command(self, command: ShellCommand) -> None:
        for operator, word in command.redirects:
            for path in self._expand([word]):
                if operator == "<":
                    self.effects.read(path)
                else:
                    self.effects.write(path, append=operator == ">>")
        words = command.words[2:] if command.words[:1] == ["function"] else command.words
        while words and (words[0] in KEYWORDS or ASSIGNMENT.fullmatch(words[0])):
            if assignment := ASSIGNMENT.fullmatch(words[0]):
                self.variables[assignment[1]] = self._expand([assignment[2].replace(SPLITS, "")])
            words = words[1:]
        match words:
            case ["for", name, "in", *values]:
                self.variables[name] = self._expand(values) or [UNKNOWN]
            case ["read", *names]:
                self.variables.update({name: [UNKNOWN] for name in names})
            case _:
                self.run(self._expand(words), command)

    def _expand(self, words: list[str]) -> list[str]:
        """A variable with several possible values, like `{a,b}`, gives one word for each."""
        expanded = []
        for word in words:
            parts = VARIABLE.split(word.replace(SPLITS, ""))
            choices = [self.variables.get(p, [UNKNOWN]) if i % 2 else [p] for i, p in enumerate(parts)]
            variants = ["".join(variant) for variant in islice(product(*choices), MAX_VARIANTS + 1)]
            for text in variants if len(variants) <= MAX_VARIANTS else [UNKNOWN]:
                if len(text) > MAX_WORD_LENGTH:
                    expanded.append(UNKNOWN)
                else:
                    expanded += text.split() if SPLITS in word and " " in text else _expand_braces(text)
        return expanded

    def _launch(self, program: str, arguments: list[str], command: ShellCommand) -> None:
        words = _after_options(arguments, LAUNCHERS[program])[program == "timeout" :]
        if program in ("xargs", "parallel"):
            source = self._expand(command.piped_from.words) if command.piped_from else []
            paths = _found_by(source[1:]) if source[:1] == ["find"] else [UNKNOWN]
            mark = option(arguments[: len(arguments) - len(words)], "I") or "{}"
            for path in paths if words else []:
                has_mark = any(mark in word for word in words)
                self.run(
                    [w.replace(mark, path) for w in words] if has_mark else [*words, path], ShellCommand()
                )
        elif not (program == "command" and arguments[:1] == ["-v"]):
            self.run(words, command)

    def _find(self, arguments: list[str], command: ShellCommand) -> None:
        for path in _found_by(arguments):
            if "-delete" in arguments:
                self.effects.delete(path)
            for index, argument in enumerate(arguments):
                if argument in ("-exec", "-execdir", "-ok"):
                    words = takewhile(lambda word: word not in (";", "+"), arguments[index + 1 :])
                    self.run([word.replace("{}", path) for word in words], command)

    def _interpret(self, program: str, arguments: list[str], command: ShellCommand) -> None:
        if "-m" in arguments[:2] and program not in SHELLS:
            self.run(arguments[arguments.index("-m") + 1 :], command)
            return
        if program == UNKNOWN:
            return
        script = (
            " ".join(arguments) if program == "eval" else option(arguments, "e" if "R" in program else "c")
        )
        if script is None and not operands(arguments[:1]):
            script = self._input_of(command)
            if command.piped_from and {"curl", "wget"} & set(command.piped_from.words):
                self.effects.add("install", "", "Runs a script from the internet")
        if not script or self.depth >= MAX_NESTED_SHELLS:
            return
        if program == "python":
            self.read_python(script)
        elif program in ("Rscript", "R"):
            read_r(script, self.effects)
        else:
            inner = ShellReader(self.effects, self.read_python, self.depth + 1)
            inner.variables = dict(self.variables)
            inner.read(script, keep_line=True)

    def _apply_rule(self, program: str, arguments: list[str], command: ShellCommand) -> None:
        if program not in NEVER_READS:
            is_pattern = program in ("grep", "rg", "jq", "sed", "awk")
            for path in operands(arguments)[is_pattern : -1 if program in ("cp", "mv") else None]:
                self.effects.read(path.rpartition("@")[2])
        if program in DATABASE_CLIENTS.split():
            arguments = [*arguments, self._input_of(command)]
        if program in RULES:
            RULES[program](program, arguments, self.effects)

    def _input_of(self, command: ShellCommand) -> str:
        source = command.piped_from
        if source and source.words[:1] in (["echo"], ["printf"]):
            return " ".join(self._expand(source.words[1:]))
        return " ".join(self._expand([command.stdin or (source.stdin if source else "")]))


def _program_name(word: str) -> str:
    name = re.split(r"[/\\]", word)[-1].removesuffix(".exe")
    return re.sub(r"^(python|pip)[\d.]+$", r"\1", name)


def _after_options(arguments: list[str], valued: tuple[str, ...]) -> list[str]:
    at = 0
    while at < len(arguments) and (arguments[at].startswith("-") or ASSIGNMENT.fullmatch(arguments[at])):
        at += 2 if arguments[at] in valued else 1
    return arguments[at:]


def _expand_braces(word: str) -> list[str]:
    braces = BRACES.search(word)
    if not braces or re.search(r"\s", word):
        return [word]
    head, tail = word[: braces.start()], BRACES.sub("*", word[braces.end() :])
    return [head + part + tail for part in (braces[1].split(",") if "," in braces[1] else ["*"])]


def _found_by(arguments: list[str]) -> list[str]:
    """Globs that cover what `find` would list."""
    arguments = arguments[1:] if arguments[:1] in (["-L"], ["-H"], ["-P"]) else arguments
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments)) or ["."]
    name = option(arguments, "", "-name")
    if name is None or {"!", "-not", "-o", "-or"} & set(arguments):
        return roots
    depth = "" if option(arguments, "", "-maxdepth") == "1" else "**"
    return [posixpath.join(root, depth, name) for root in roots]
