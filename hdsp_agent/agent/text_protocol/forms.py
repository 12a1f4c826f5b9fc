"""An answer's format with blanks in it, as in "Use this format: Mean: <kg>, SD: <kg>".

A small model garbles such a format. So it is asked only for a variable for each blank, and code prints them.
"""

import ast
import builtins
import keyword
import re
from dataclasses import dataclass
from itertools import chain, count

from hdsp_agent.agent.context import request_text
from hdsp_agent.agent.phases import Phase
from hdsp_agent.agent.progress import Thread
from hdsp_agent.agent.prompts import prompt
from hdsp_agent.agent.run import Run

NAMES_A_FORMAT = re.compile(r"\b(this|following) format\b:?|\bformat:", re.IGNORECASE)
_BLANK = re.compile(r"<(?P<angle>[^<>\n]+)>|\{(?P<curly>[^{}\n]+)\}|\[(?P<square>[^\[\]\n]+)\]")
_LABEL = re.compile(r"(\w+|(?:\w+ ){0,2}\w+(?= ?[:=])) ?[:=]? ?$")
_EXPLANATION = re.compile(r"\b(where|(for )?example|e\.g\.)", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,.;](\s|$)|$")
_ANSWER_WORDS = "answers?|results?|output|reply|respond|report|print"
_IS_FOR_THE_ANSWER = re.compile(rf"\?|\b({_ANSWER_WORDS})\b[^.!\n]*$", re.IGNORECASE)
_LEAD_IN_WORD = re.compile(
    rf"\b({_ANSWER_WORDS}|and|please|give|show|use|using|with|in|the|your|it|them)$", re.IGNORECASE
)
_MAX_NAME_WORDS = 4
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DECIMALS = re.compile(rf"\b(\d|{'|'.join(_DIGITS)})[ -]decimal", re.IGNORECASE)


@dataclass(frozen=True)
class Blank:
    variable: str
    placeholder: str

    @property
    def is_described(self) -> bool:
        return len(self.placeholder.split()) > 1


@dataclass(frozen=True)
class Form:
    question: str
    """The request, up to the words that bring in the format."""
    lines: list[list[str | Blank]]
    remarks: str

    @property
    def blanks(self) -> list[Blank]:
        return [part for line in self.lines for part in line if isinstance(part, Blank)]

    @property
    def request(self) -> str:
        """The request as the model gets it."""
        names = {blank.placeholder: blank.variable for blank in self.blanks}
        unique = len(names) == len(self.blanks)
        remarks = re.sub(
            r"""(["'`])(\w+)\1""", lambda m: names.get(m[2], m[0]) if unique else m[0], self.remarks
        )
        wanted = [b.variable + (f" ({b.placeholder})" if b.is_described else "") for b in self.blanks]
        joint = "," if self.remarks[:1].islower() else "."
        return f"{self.question}\nPut the answer in {' and '.join(wanted)}{joint} {remarks}".strip()

    def decimals(self, blank: Blank) -> int | None:
        """The first precision that follows the blank's mention, or else the only one that is stated."""
        names = f"{re.escape(blank.placeholder)}|{blank.variable}"
        mention = re.search(rf"(?<!\w)({names})(?!\w).*", self.remarks)
        nearest = _precisions(f"{blank.placeholder} {mention[0] if mention else ''}")[:1]
        stated = set(nearest or _precisions(f"{self.question} {self.remarks}"))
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


async def form_to_ask(run: Run, phase: Phase) -> Form | None:
    """Only the code that ends a plan fills the form in."""
    probe, request = run.bench.desk.probe, request_text(run)
    is_last_step = phase.kind == "step" and phase.step and phase.step.id == run.record.order[-1].id
    if (phase.kind in ("auto", "plan", "deep") or is_last_step) and probe.available:
        return read_form(request, await probe.names()) if NAMES_A_FORMAT.search(request) else None
    return None


def asks_for_form(thread: Thread) -> bool:
    return thread.opened.system.startswith(prompt("text_form"))


async def form_asked(run: Run, phase: Phase, thread: Thread) -> Form | None:
    return await form_to_ask(run, phase) if asks_for_form(thread) else None


def read_form(request: str, taken: set[str]) -> Form | None:
    """No variable gets a name in `taken`: it would harm the user's, or print an old answer as new."""
    naming = NAMES_A_FORMAT.search(request)
    # A format may as well be for dates or file names.
    if not naming or not _IS_FOR_THE_ANSWER.search(question := request[: naming.start()].rstrip(" ")):
        return None
    while lead_in := _LEAD_IN_WORD.search(question):
        question = question[: lead_in.start()].rstrip(" ,")
    taken = {*taken, *dir(builtins), *keyword.kwlist, "df", "data", "pd", "np"}
    lines, remarks = [], []
    for text in request[naming.end() :].splitlines():
        line, remark = _read_line(text.strip(), taken)
        lines += [line] if line else []
        remarks += [remark.strip(" ,.;") + "."] if re.search(r"\w", remark) else []
    return Form(question.strip(), lines, " ".join(remarks)) if lines else None


def _read_line(text: str, taken: set[str]) -> tuple[list[str | Blank], str]:
    """The line's pattern, and what it says after it."""
    explanation = _EXPLANATION.search(_BLANK.sub(lambda blank: "_" * len(blank[0]), text))
    pattern = text[: explanation.start()] if explanation else text
    parts: list[str | Blank] = []
    end = 0
    for match in _BLANK.finditer(pattern):
        before, placeholder = pattern[end : match.start()], match[0][1:-1].strip()
        if re.search(r"[^\W\d]", placeholder):
            label = _LABEL.search(before)
            # Square brackets that touch a word are its punctuation, as in `total[n]`.
            stay = bool(match["square"] and re.search(r"\w$", before))
            is_labelled = label and (stay or before.rstrip()[-1] in ":=")
            variable = _free_name(label[1] if label and is_labelled else placeholder, taken)
            parts += [before + "[" * stay, Blank(variable, placeholder), "]" * stay]
            end = match.end()
    if not parts:
        return [], text
    stop = end + next(_CLAUSE_END.finditer(pattern[end:])).start()
    return [*parts, pattern[end:stop].rstrip()], text[stop:]


def _free_name(label: str, taken: set[str]) -> str:
    stem = "_".join(re.findall(r"\w+", label.lower())[:_MAX_NAME_WORDS])
    stem = next(name for name in (stem, f"answer_{stem}", "answer") if name.isidentifier())
    names = chain([stem, f"{stem}_value"], (f"{stem}_{number}" for number in count(2)))
    taken.add(name := next(name for name in names if name not in taken))
    return name


def _precisions(text: str) -> list[int]:
    return [int(word) if word.isdigit() else _DIGITS.index(word) for word in _DECIMALS.findall(text.lower())]
