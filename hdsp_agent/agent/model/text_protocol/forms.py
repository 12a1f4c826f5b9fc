"""An answer's format with blanks in it, as in "Use this format: Mean: <kg>, SD: <kg>".

A small model garbles such a format. So it is asked only for a variable for each blank, and code prints them.
A format that may be for something else, or for many lines, is no form: the model gets the request as it is.
"""

import ast
import builtins
import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, count

MAX_LENGTH = 2000
MAX_BLANKS = 20
_MAX_NAME_WORDS = 4
_MAX_LABEL_WORDS = 3
_CLAUSE_START = r"(?:^|(?<=[.?!\n])|,(?: and)?| and) ?(?:please )?"
_THIS = r"(?:this|the following) format\b:?"
_LEAD_IN = re.compile(
    rf"{_CLAUSE_START}(?:answer|reply|respond|(?:print|give|show|report) (?:the|your) (?:answer|results?))"
    rf" (?:in|using|with) {_THIS}|{_CLAUSE_START}answer format:|(?<=\?)\s(?:use {_THIS}|(?-i:Format:))",
    re.IGNORECASE,
)
_BLANK = re.compile(r"""<[^<>]+>|\{[^{}<>\["':]+\}|(?<=\w)\[(?!["'])[^\[\]]+\]|\[[^\[\]<>{},"']+\]""")
_LABEL = re.compile(r"""(?:\b\w+ ){0,2}\b\w+(?=["']? ?[:=] ?["']?$)""")
_EXPLANATION = re.compile(r"\b(where|(for )?example|e\.g\.)", re.IGNORECASE)
_UNIT = re.compile(r"""[^\s,.;]*(?: [^\s,.;(]+(?=[,.;]|\s*$))?""")
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DECIMALS = re.compile(rf"\b(\d|{'|'.join(_DIGITS)})[ -]decimal")
_RESERVED = {*dir(builtins), *keyword.kwlist, "df", "data", "pd", "np"}


@dataclass(frozen=True)
class Blank:
    variable: str
    placeholder: str


Line = list[str | Blank]


@dataclass(frozen=True)
class Form:
    question: str
    """The request, up to the words that bring in the format."""
    lines: list[Line]
    remarks: str

    @property
    def blanks(self) -> list[Blank]:
        return [part for line in self.lines for part in line if isinstance(part, Blank)]

    @property
    def request(self) -> str:
        """The request as the model gets it."""
        names = {blank.placeholder: blank.variable for blank in self.blanks}
        names = names if len(names) == len(self.blanks) else {}
        remarks = re.sub(r"""(["'`])(\w+)\1""", lambda quoted: names.get(quoted[2], quoted[0]), self.remarks)
        wanted = [b.variable + (f" ({b.placeholder})" if " " in b.placeholder else "") for b in self.blanks]
        joint = "," if self.remarks[:1].islower() else "."
        return f"{self.question}\nPut the answer in {' and '.join(wanted)}{joint} {remarks}".strip()

    def decimals(self, blank: Blank) -> int | None:
        """The first precision after the blank's mention, or else the only one stated for the answer."""
        names = f"{re.escape(blank.placeholder)}|{blank.variable}"
        mention = re.search(rf"(?<!\w)({names})(?!\w).*", self.remarks)
        nearest = _precisions(f"{blank.placeholder} {mention[0] if mention else ''}")[:1]
        subjects = "|".join(["answers?|results?|report|round to", *filter(None, blank.variable.split("_"))])
        sentences = re.split(r"[.?!\n]\s|\n", self.question.lower())
        for_the_answer = [each for each in sentences if re.search(rf"\b({subjects})\b(?!.*\bfirst\b)", each)]
        stated = set(nearest or _precisions(" ".join([*for_the_answer, self.remarks])))
        return stated.pop() if len(stated) == 1 else None

    @property
    def printing(self) -> str:
        """Built as a tree, so that the user's words stay text."""

        def piece(part: str | Blank) -> ast.expr:
            if isinstance(part, str):
                return ast.Constant(part)
            return ast.FormattedValue(ast.Name(part.variable), conversion=-1)

        texts = (ast.JoinedStr([piece(part) for part in line]) for line in self.lines)
        return "\n".join(f"print({ast.unparse(text)})" for text in texts)


def new_form(request: str, taken: set[str]) -> Form | None:
    """No variable gets a name in `taken`: it would harm the user's, or print an old answer as new."""
    used = taken | _RESERVED
    return _read(request, lambda label: _free_name(label, used))


def form_with(request: str, variables: Sequence[str]) -> Form | None:
    """The form again, with the variables that the model was asked for."""
    names = iter(variables)
    return _read(request, lambda _: next(names, "answer")) if variables else None


def _read(request: str, name_for: Callable[[str], str]) -> Form | None:
    lead_in = _LEAD_IN.search(request)
    if not lead_in or len(request) - lead_in.end() > MAX_LENGTH:
        return None
    lines: list[Line] = []
    remarks = []
    for text in request[lead_in.end() :].splitlines():
        line, remark = _read_line(text.strip(), name_for, needs_label=bool(lines))
        lines += [line] if line else []
        remarks += [remark.strip(" ,.;") + "."] if re.search(r"\w", remark) else []
    form = Form(request[: lead_in.start()].strip(), lines, " ".join(remarks))
    return form if 0 < len(form.blanks) <= MAX_BLANKS and not _has_many_answers(form) else None


def _has_many_answers(form: Form) -> bool:
    groups = "|".join(re.escape(blank.placeholder) for blank in form.blanks)
    return bool(re.search(rf"\b(top \d|(each|every|per|by) ({groups})\b)", form.question, re.IGNORECASE))


def _read_line(text: str, name_for: Callable[[str], str], *, needs_label: bool) -> tuple[Line, str]:
    """The line's pattern, and what the model must be told of the line."""
    explanation = _EXPLANATION.search(_BLANK.sub(lambda blank: "_" * len(blank[0]), text))
    pattern = text[: explanation.start()] if explanation else text
    line: Line = []
    end, is_wordy = 0, False
    for match in _BLANK.finditer(pattern):
        before, placeholder = pattern[end : match.start()], match[0][1:-1].strip()
        # Square brackets that touch a word are its punctuation, as in `total[n]`.
        touched = re.search(r"\b\w+$", before) if match[0][0] == "[" else None
        label = touched or _LABEL.search(before)
        if re.search(r"[^\W\d]", placeholder) and (label or line or not needs_label):
            blank = Blank(name_for(label[0] if label else placeholder), placeholder)
            line += [f"{before}[", blank, "]"] if touched else [before, blank]
            end, is_wordy = match.end(), is_wordy or len(re.findall(r"\w+", before)) > _MAX_LABEL_WORDS
    if not line:
        return [], text
    stop = next(_UNIT.finditer(pattern, end)).end()
    # Words among the blanks may say how to work them out.
    return [*line, pattern[end:stop]], f"It is printed as: {text}" if is_wordy else text[stop:]


def _free_name(label: str, taken: set[str]) -> str:
    stem = "_".join(re.findall(r"\w+", label.lower())[:_MAX_NAME_WORDS])
    stem = next(name for name in (stem, f"answer_{stem}", "answer") if name.isidentifier())
    names = chain([stem, f"{stem}_value"], (f"{stem}_{number}" for number in count(2)))
    taken.add(name := next(name for name in names if name not in taken))
    return name


def _precisions(text: str) -> list[int]:
    return [int(word) if word.isdigit() else _DIGITS.index(word) for word in _DECIMALS.findall(text.lower())]
