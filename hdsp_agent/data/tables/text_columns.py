"""Text columns: what in them is missing, what is tidied, and what the user should check."""

import re
import unicodedata
from collections.abc import Callable, Mapping

from hdsp_agent.data.tables import dates, missing, numbers
from hdsp_agent.data.tables.expression import SERIES

Remark = tuple[str, str]  # The text, and a value that shows it.

LABEL_LENGTH = 100
MAX_LABELS = 50
MOSTLY = 0.75
TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand |sub-?)?total[esi]?|totaal|totalt|sum|summe|suma|somme|gesamt(?:summe|ergebnis)?"
    r"|insgesamt|razem|celkem|toplam|итого|всего|合計|合计|总计|総計|합계)(?!\w)"
)
ODDITIES = {
    "holds no-break or invisible spaces, which do not match ordinary ones.": "[\xa0\u202f\u200b\ufeff]",
    "holds NUL characters, at which some versions of pandas cut a value short.": "\x00",
    "holds control characters.": "[\x01-\x08\x0e-\x1f]",
    "holds text that was garbled by a wrong encoding before this file was saved.": "Ã[\x80-\xbf]|â€",
}


def markers_in_text(found: set[str], values: list[str], in_use: set[str]) -> tuple[set[str], list[Remark]]:
    """Which markers mean missing here. `in_use` are those of the file's number and date columns."""
    markers = {m for m in found if m in missing.PANDAS_MARKERS or m.strip().lower() in missing.SURE}
    likely = {marker for marker in found if marker.strip().lower() in missing.LIKELY}
    remarks = []
    if any(map(str.isalnum, "".join(values[:20]))):  # Beside "+", a dash is a value.
        markers |= likely & in_use
        if likely - markers:
            remarks.append(
                ("holds what may be a marker for missing values. It is kept.", min(likely - markers))
            )
    if "NA" in found and values and all(re.fullmatch("[A-Z]{2,5}", value) for value in values):
        markers.remove("NA")
        remarks.append(("a code that pandas takes for missing is kept, as it stands among others.", "NA"))
    return markers, remarks


def tidy(counts: Mapping[str, int]) -> tuple[str, list[Remark]]:
    """The conversion that removes differences which nobody can see."""
    steps, remarks = "", []
    if counts and all(value.startswith('="') and value.endswith('"') for value in counts):
        return SERIES + ".str[2:-1]", [('the ="..." that shields codes from spreadsheets is removed.', "")]
    if padded := [value for value in counts if value != value.strip()]:
        splits_a_value = any(value.strip() in counts for value in padded)
        are_labels = len(counts) <= MAX_LABELS or splits_a_value or len(padded) > len(counts) / 2
        if are_labels and max(map(len, counts)) <= LABEL_LENGTH:
            steps += ".str.strip()"
            remarks.append(("spaces around values are removed.", ""))
        else:
            remarks.append(("some values begin or end with spaces, which are kept.", ""))
    if not all(unicodedata.is_normalized("NFC", value) for value in counts):
        steps += ".str.normalize('NFC')"
        remarks.append(("accents stored as separate characters are joined to their letters.", ""))
    return (SERIES + steps if steps else ""), remarks


def doubts(counts: Mapping[str, int]) -> list[Remark]:
    labels = {value.strip(): number for value, number in counts.items() if len(value) <= LABEL_LENGTH}
    if not labels:
        return []
    total = sum(counts.values())

    def are_mostly(test: Callable[[str], object]) -> bool:
        return sum(number for value, number in labels.items() if test(value)) >= MOSTLY * total

    if are_mostly(lambda value: numbers.PLAIN.fullmatch(value) or numbers.possible_values(value)):
        if odd := [value for value in labels if not numbers.is_number(value)]:
            return [("kept as text: most values are numbers, but some are not.", odd[0])]
        return [("kept as text: the numbers mix units, or decimal and thousands marks.", next(iter(labels)))]
    if are_mostly(lambda value: len(value) < 45 and dates.DATE_LIKE.search(value)):
        odd = [value for value in labels if not dates.DATE_LIKE.search(value)] or list(labels)
        text = (
            "kept as text: these look like dates, but no one reading fits them all (stray text, day first "
            "mixed with month first, an unknown time zone, or a day or year out of range)."
        )
        return [(text, odd[0])]
    joined = "\n".join(labels)
    remarks = [(text, "") for text, pattern in ODDITIES.items() if re.search(pattern, joined)]
    if len(labels) > 2 and (label := next(filter(TOTAL.match, labels), None)):
        remarks.append(("some rows may be totals of others. They are kept; do not count them twice.", label))
    return remarks + _near_duplicates(labels)


def _near_duplicates(labels: Mapping[str, int]) -> list[Remark]:
    first_seen: dict[str, str] = {}
    for label in labels:
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".").replace("’", "'").replace("–", "-")
        label = unicodedata.normalize("NFC", label)
        if len(key) > 1 and first_seen.setdefault(key, label) != label:
            text = "some values differ only in case, width or punctuation. They are kept apart."
            return [(text, f"{first_seen[key]} / {label}")]
    return []
