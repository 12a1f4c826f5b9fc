"""Whether an answer is right. A label is a list of [name, value] parts, and every part must be."""

import re
from decimal import Decimal, InvalidOperation

TOLERANCE = Decimal("1e-6")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def _number(text):
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def _is_equal(given, wanted):
    one, other = _number(given), _number(wanted)
    return given == wanted or (one is not None and other is not None and abs(one - other) <= TOLERANCE)


def is_right(answer, label):
    """The data set's rule: `@name[value]`, equal as text or within 1e-6. The last of a name counts."""
    given = dict(re.findall(r"@(\w+)\[((?:[^\[\]\n]|\[[^\[\]\n]*\])*)\]", answer))
    return all(name in given and _is_equal(given[name].strip(), value) for name, value in label)


def _mentions(answer, value):
    if (wanted := _number(value)) is None:
        return re.search(rf"(?<!\w)(?<!not ){re.escape(value)}(?!\w)", answer, re.IGNORECASE) is not None
    half_a_digit = Decimal(5).scaleb(wanted.as_tuple().exponent - 1)
    return any(abs(Decimal(found) - wanted) <= half_a_digit for found in _NUMBER.findall(answer))


def is_leniently_right(answer, label):
    """Each value is somewhere in the answer, in any format, rounded or not. A long answer can be lucky."""
    return is_right(answer, label) or all(_mentions(answer, value) for _, value in label)
