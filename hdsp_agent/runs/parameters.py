"""Sets a replay's parameters. A value is only ever written as a literal, so it stays data."""

import ast
import contextlib
import keyword
import math
import re
from collections.abc import Mapping

from hdsp_agent.analysis import read_code
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.protocol.plan import Plan, Step

Value = bool | int | float | str | None

INJECTED = "injected-parameters"
_WORDS: dict[str, Value] = {"True": True, "False": False, "None": None}
_MAGIC_LINE = re.compile(r"^[%!]", re.MULTILINE)


def typed(text: str) -> Value:
    """As papermill reads `-p`: True, False, None or a number, and anything else as text."""
    for number in (int, float):
        with contextlib.suppress(ValueError, OverflowError):
            if math.isfinite(value := number(text)):
                return value
    return _WORDS.get(text, text)


def _default_of(name: str, code: str) -> ast.expr | None:
    """The value in the first top-level `name = ...`."""
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.parse(_MAGIC_LINE.sub("#", code)).body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                if [ast.unparse(target) for target in targets] == [name]:
                    return node.value
    return None


def _replaced(code: str, node: ast.expr, text: str) -> str:
    # The parser counts columns in bytes.
    lines = code.encode().splitlines(keepends=True)
    last = (node.end_lineno or node.lineno) - 1
    before = b"".join([*lines[: node.lineno - 1], lines[node.lineno - 1][: node.col_offset]])
    after = b"".join([lines[last][node.end_col_offset :], *lines[last + 1 :]])
    return before.decode() + text + after.decode()


def _refuse_overriding(later: list[Step], name: str) -> None:
    for step in later:
        if step.code and _default_of(name, step.code) and name not in read_code(step.code).uses:
            message = f"Step {step.id} sets {name} again, so the parameter would be ignored from there on."
            raise AgentError("bad_usage", message, "Set it in one step only.")


def _set_in_place(steps: list[Step], name: str, value: Value) -> bool:
    """False where the steps use the name and never set it. A value that would be ignored is refused."""
    for index, step in enumerate(steps):
        facts = read_code(step.code or "")
        if name in facts.uses - facts.deferred:
            return False
        if step.code and (default := _default_of(name, step.code)):
            _refuse_overriding(steps[index + 1 :], name)
            step.code = _replaced(step.code, default, repr(value))
            return True
        if name in facts.defines:
            message = f"Step {step.id} sets {name} in a way that a parameter cannot replace."
            raise AgentError("bad_usage", message, f"Give it a line of its own: `{name} = ...`.")
    sources = [text for step in steps for text in (step.code or "", *(check.expr for check in step.checks))]
    if any(name in read_code(source).uses for source in sources):
        return False
    raise AgentError("bad_usage", f"No step sets or uses {name}.", "Check the parameter's spelling.")


def with_parameters(plan: Plan, parameters: Mapping[str, Value]) -> Plan:
    plan, injected = plan.model_copy(deep=True), []
    for name, value in parameters.items():
        if not name.isidentifier() or keyword.iskeyword(name):
            raise AgentError("bad_usage", f"{name!r} cannot be a parameter.", "Use a variable's name.")
        if not _set_in_place(plan.steps, name, value):
            injected.append(f"{name} = {value!r}")
    if injected:
        name = _free_id(plan)
        for step in plan.steps:
            step.depends_on = [name] if step.depends_on == [] else step.depends_on
        plan.steps.insert(0, Step(id=name, description="Set the parameters", code="\n".join(injected)))
    return plan


def _free_id(plan: Plan) -> str:
    earlier = sum(step.id.startswith(INJECTED) for step in plan.steps)
    return f"{INJECTED}-{earlier + 1}" if earlier else INJECTED
