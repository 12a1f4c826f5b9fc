"""Whether a step's checks can be evaluated, and whether they could ever fail."""

import ast
import re
import warnings
from collections.abc import Iterator

from hdsp_agent.protocol.plan import Check, Step
from hdsp_agent.protocol.review import Finding

# Two outputs with no character in common: a pattern that finds something in both says only "not empty".
UNRELATED_OUTPUTS = ("q", "7")
PURE_BUILTINS = {"abs", "all", "any", "bool", "float", "int", "isinstance", "len", "max", "min", "str", "sum"}
MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {ast.LtE: ast.GtE, ast.Lt: ast.Gt, ast.NotEq: ast.NotEq}


def proves_nothing(check: Check) -> bool:
    """True when the check's result does not depend on what the step did."""
    if check_error(check):
        return False
    if check.kind == "assert":
        return _always_holds(_expression(check.expr))
    if check.kind == "output_matches":
        # Only the plainest patterns are tried, since matching a stranger's pattern can take for ever.
        plain = re.sub(r"\\[sSwWdD]|\(\?[a-z]+\)", "", check.pattern)
        if len(check.pattern) > 40 or re.search(r"\d\d", plain):
            return False
        if re.search(check.pattern, ""):
            return all(re.search(check.pattern, output) for output in UNRELATED_OUTPUTS)
        return not re.search(r"\w", plain) and all(
            re.search(check.pattern, o) for o in (*UNRELATED_OUTPUTS, "!")
        )
    return False


def check_error(check: Check, language: str = "python") -> str | None:
    try:
        if check.kind == "assert" and language == "python":
            _expression(check.expr)
        elif check.kind == "output_matches":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                re.compile(check.pattern)
    except (SyntaxError, ValueError, re.error, OverflowError, RecursionError, MemoryError) as error:
        return str(getattr(error, "msg", error))
    return None


def check_findings(step: Step, language: str) -> Iterator[Finding]:
    if not step.checks:
        message = "It has no check, so it will read “unverified”. Add one that fails if the result is wrong."
        yield Finding(rule="no_check", severity="warning", message=message, step_id=step.id)
    for check in step.checks:
        if error := check_error(check, language):
            fix = "Write one Python expression." if check.kind == "assert" else "Mend the regular expression."
            message = f"The check `{check.argument}` does not parse ({error}). {fix}"
            yield Finding(rule="invalid_check", severity="certain", message=message, step_id=step.id)
        elif (language == "python" or check.kind != "assert") and proves_nothing(check):
            message = f"The check `{check.argument}` proves nothing. Test something that the step produces."
            yield Finding(rule="empty_check", severity="warning", message=message, step_id=step.id)


def _expression(source: str) -> ast.expr:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source.strip(), mode="eval").body


def _always_holds(node: ast.expr) -> bool:
    match node:
        case ast.BoolOp(op=ast.Or(), values=values):
            texts = set(map(ast.dump, values))
            opposites = (ast.dump(ast.UnaryOp(ast.Not(), value)) in texts for value in values)
            return any(map(_always_holds, values)) or any(opposites)
        case ast.BoolOp(values=values):
            return all(map(_always_holds, values))
        case ast.Tuple(elts=[_, *_]) | ast.List(elts=[_, *_]) | ast.Lambda() | ast.GeneratorExp():
            return True
        case ast.Attribute(attr="all" | "any"):  # The method itself, never called.
            return True
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, ast.Name(id="object")]):
            return True
        case ast.Call(func=ast.Name(id="bool"), args=[inner]):
            return _always_holds(inner)
        case ast.Compare(left=left, ops=[operator], comparators=[right]):
            if ast.dump(left) == ast.dump(right) and isinstance(
                operator, ast.Eq | ast.Is | ast.GtE | ast.LtE
            ):
                return True
            mirrored = MIRRORED.get(type(operator))
            if _count_is_not_negative(left, type(operator), right) or _count_is_not_negative(
                right, mirrored, left
            ):
                return True
    names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return names <= PURE_BUILTINS and not any(_is_bare_name(node, name) for name in names)


def _is_bare_name(node: ast.expr, name: str) -> bool:
    """A builtin's name that is not called is more likely the user's own variable, as in `sum > 0`."""
    parts = list(ast.walk(node))
    called = {id(part.func) for part in parts if isinstance(part, ast.Call)}
    return any(isinstance(part, ast.Name) and part.id == name and id(part) not in called for part in parts)


def _count_is_not_negative(count: ast.expr, operator: type[ast.cmpop] | None, bound: ast.expr) -> bool:
    is_count = re.fullmatch(
        r"len\(.*\)|.*\.(shape\[\d\]|size|(isna|isnull)\(\)(\.sum\(\))+)", ast.unparse(count)
    )
    if not is_count or isinstance(count, ast.BinOp):
        return False
    limit = ast.unparse(bound)
    negative = re.fullmatch(r"-[1-9]\d*", limit) is not None
    return (operator is ast.GtE and limit == "0") or (operator in (ast.Gt, ast.GtE, ast.NotEq) and negative)
