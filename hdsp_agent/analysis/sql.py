"""Finds the SQL statements that destroy data."""

import re

from hdsp_agent.analysis.effects import Effects

COMMENT_OR_TEXT = re.compile(r"--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'", re.DOTALL)
NAME = r"(?P<target>[^\s;(),]+)"
STATEMENTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?P<verb>DROP\s+(?:TABLE|DATABASE|SCHEMA|(?:MATERIALIZED\s+)?VIEW|INDEX|FUNCTION|USER|ROLE))\s+"
        rf"(?:IF\s+EXISTS\s+)?{NAME}",
        rf"(?:^|;)\s*(?P<verb>TRUNCATE)\s+(?:TABLE\s+)?{NAME}",
        rf"\b(?P<verb>DELETE\s+FROM|MERGE\s+INTO|REPLACE\s+INTO)\s+{NAME}",
        rf"(?:^|;)\s*(?P<verb>DELETE)\s+(?!FROM\b){NAME}\s+(?:FROM|WHERE)\b",
        rf"\b(?P<verb>UPDATE)\s+{NAME}\s+(?:(?:AS\s+)?\w+\s+)?(?:SET|JOIN)\b",
        rf"\b(?P<verb>ALTER\s+TABLE)\s+{NAME}\s+DROP\b",
        rf"\b(?P<verb>INSERT\s+OVERWRITE)\s+(?:TABLE\s+)?{NAME}",
        rf"\b(?P<verb>CREATE\s+OR\s+REPLACE\s+TABLE)\s+{NAME}",
    )
]
COPY_TO_FILE = re.compile(r"\bCOPY\b[^;]*?\bTO\s+'([^']+)'", re.IGNORECASE)


def read_sql(sql: str, effects: Effects, *, in_memory: bool = False) -> None:
    for path in COPY_TO_FILE.findall(sql):
        effects.write(path)
    bare = COMMENT_OR_TEXT.sub(" ", sql)
    effects.database_attached |= re.search(r"\bATTACH\b", bare, re.IGNORECASE) is not None
    if in_memory and not effects.database_attached:
        return
    for statement in STATEMENTS:
        for match in statement.finditer(bare):
            verb, target = " ".join(match["verb"].upper().split()), match["target"].strip('"`[]')
            effects.add("sql", target, f"Runs {verb} {target}")
