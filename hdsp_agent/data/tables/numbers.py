"""Recognises numbers as people write them, and says how to turn them into plain ones."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from hdsp_agent.data.tables.expression import SERIES

PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A)
WHOLE = re.compile(r"[+-]?\d+", re.A)

SPACES = " \xa0\u202f\u2009'’"
CURRENCY = r"(?:US|[RACS])?\$|[€£¥￥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł|Kč|元|円"
MEASURE = r"[kmµ]?g|lbs?|[kcm]?m|m[²³]|mi|ft|m?s|min|h|m?l|k?hz|v|k?wh?|[kmg]b|km/h|mph|°[CF]"
DECORATED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s*(?P<before>{CURRENCY})?\s*(?P<late_sign>[-−(])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,{SPACES}]*[0-9.])?(?:[eE][+-]?[0-9]+)?)"
    rf"(?:\s*(?P<after>%|°[CF]|kg|km|cm|mm|{CURRENCY})|\s+(?P<measure>(?i:{MEASURE})))?(?P<close>[-)])?"
)
WITH_DECIMAL_MARK = {
    point: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}{SPACES}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
        rf"(?:[{point}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for point, group in (".,", ",.")
}


@dataclass(frozen=True)
class NumberSpelling:
    decimal_marks: str  # Those under which every value is a number: both, for 12 and for 1,234.
    marks: frozenset[str]  # Those that stand between digits.
    unit: str = ""
    has_odd_minus: bool = False  # −5, (5) or 5-
    has_wide_digits: bool = False
    spaces: frozenset[str] = frozenset()  # Those beside a unit or a sign.

    @property
    def is_ambiguous(self) -> bool:
        return len(self.decimal_marks) == 2 and bool(self.marks & {".", ","})

    @property
    def is_bare(self) -> bool:
        return not (self.unit or self.has_odd_minus or self.has_wide_digits or self.spaces)

    def conversion(self, decimal: str, trim: bool) -> str:
        code = SERIES + ".str.strip()" * trim + ".str.normalize('NFKC')" * self.has_wide_digits
        if self.unit:
            code += f".str.replace({self.unit!r}, '')"
        dropped = "".join(sorted((self.marks - {decimal}) | self.spaces))
        if len(dropped) == 1:
            code += f".str.replace({dropped!r}, '')"
        elif dropped:
            code += f".str.replace({f'[{dropped}]'!r}, '', regex=True)"
        if self.has_odd_minus:
            code += r".str.replace(r'^[(−–]([^)]*)\)?$|^(.*)-$', r'-\1\2', regex=True)"
        if decimal == "," and "," in self.marks:
            code += ".str.replace(',', '.')"
        return f"pd.to_numeric({code})"

    def is_whole(self, values: Collection[str], decimal: str) -> bool:
        return decimal not in self.marks and not any(re.search(r"\d[eE][+-]?\d|(?i:inf)", v) for v in values)


def find_spelling(values: Collection[str]) -> NumberSpelling | None:
    """The one way in which all these trimmed values are numbers, if there is one."""
    if all(map(WHOLE.fullmatch, values)):
        return NumberSpelling(".,", frozenset())
    if all(map(PLAIN.fullmatch, values)):
        unsigned = (value.lstrip("+-") for value in values)
        fits_comma = all("." not in value or WITH_DECIMAL_MARK[","].fullmatch(value) for value in unsigned)
        return NumberSpelling(".," if fits_comma else ".", frozenset(".") & set("".join(values)))
    return _decorated_spelling(values)


def _decorated_spelling(values: Collection[str]) -> NumberSpelling | None:
    digits: list[str] = []
    units: set[str] = set()
    odd_minus = wide = False
    for value in values:
        if re.search("[０-９]", value):
            value, wide = unicodedata.normalize("NFKC", value), True
        if value.lower().lstrip("+-") == "inf":
            continue
        match = DECORATED.fullmatch(value)
        if not match:
            return None
        signs = "".join(filter(None, match.group("open", "sign", "late_sign", "close")))
        if signs not in ("", "+", "-", "−", "–", "()"):
            return None
        odd_minus |= signs in ("−", "–") or bool(match["close"])
        units.update(filter(None, match.group("before", "after", "measure")))
        digits.append(match["digits"])
    decimal_marks = "".join(
        mark for mark, form in WITH_DECIMAL_MARK.items() if all(map(form.fullmatch, digits))
    )
    if not decimal_marks or len(units) > 1:
        return None
    marks = frozenset(".," + SPACES) & set("".join(digits))
    spaces = frozenset(filter(str.isspace, set("".join(values))))
    return NumberSpelling(decimal_marks, marks, "".join(units), odd_minus, wide, spaces)


def is_number(value: str) -> bool:
    return bool(PLAIN.fullmatch(value) or DECORATED.fullmatch(value))


def possible_values(value: str) -> dict[str, float]:
    """The size of a written number, under each decimal mark that it allows."""
    match = DECORATED.fullmatch(value.strip())
    if not match:
        return {}
    sign = -1 if match["close"] or match["late_sign"] or match["sign"] in ("-", "−", "–") else 1
    return {
        mark: sign * float(re.sub(rf"[^0-9eE+\-{mark}]", "", match["digits"]).replace(",", "."))
        for mark, form in WITH_DECIMAL_MARK.items()
        if form.fullmatch(match["digits"]) and match["digits"].count(mark) < 2
    }
