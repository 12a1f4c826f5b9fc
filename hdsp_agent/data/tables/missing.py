"""The ways in which people write that a value is missing."""

PANDAS_MARKERS = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>"}
    | {"N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
# Missing in any column.
SURE = frozenset(
    {
        "",
        "n/a",
        "n.a.",
        "n.a",
        "null",
        "(null)",
        "\\n",
        "(blank)",
        "k.a.",
        "#n/a",
        "#nv",
        "#div/0!",
        "#value!",
    }
    | {"#ref!", "#name?", "#num!", "#null!", "#wert!", "#error!"}
)
# Missing among numbers or dates; in text, only if the file uses them so elsewhere.
LIKELY = frozenset(
    {"-", "--", "---", "–", "—", "?", "??", ".", "..", "...", "…", ":", "missing", "n/d", "n.d."}
)
# Missing among numbers or dates; in text they are words.
POSSIBLE = frozenset(
    {"na", "nan", "nat", "none", "nil", "nd", "unknown", "not available", "no data", "tbd", "*", "0000-00-00"}
    | {"0000-00-00 00:00:00"}
)
MARKERS = SURE | LIKELY | POSSIBLE | {marker.lower() for marker in PANDAS_MARKERS}
MARKERS_AS_WRITTEN = PANDAS_MARKERS | {
    spell(marker) for marker in MARKERS for spell in (str.lower, str.upper, str.title)
}
SENTINELS = frozenset({"-99", "-999", "-9999", "-99999", "-99.0", "-999.0", "-9999.0", "-999.9", "-999.25"})


def is_marker(value: str) -> bool:
    return value.strip().lower() in MARKERS
