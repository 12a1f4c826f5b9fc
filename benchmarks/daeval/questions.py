"""Reads a DAEval folder: questions.jsonl, labels.jsonl and tables/."""

import json
from dataclasses import dataclass
from pathlib import Path

from hdsp_agent.protocol.base import AgentError

LEVELS = ("easy", "medium", "hard")


@dataclass(frozen=True)
class Question:
    id: int
    level: str
    task: str
    """What both loops are told: the data set's own words, and the file's name."""
    table: Path
    label: list[list[str]]


def read_lines(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line.strip()]


def _task(row):
    return (
        f"The data is in {row['file_name']}. {row['question']}\n{row['constraints']}\n"
        f"Print the answer in this format: {row['format']}"
    )


def read_questions(folder):
    try:
        labels = {row["id"]: row["common_answers"] for row in read_lines(folder / "labels.jsonl")}
        tables = {table.name: table.resolve() for table in (folder / "tables").iterdir()}
        return [
            Question(row["id"], row["level"], _task(row), tables[row["file_name"]], labels[row["id"]])
            for row in read_lines(folder / "questions.jsonl")
        ]
    except (OSError, ValueError, KeyError) as error:
        raise AgentError(
            "bad_usage",
            f"{folder} is not a DAEval folder ({type(error).__name__}: {error}).",
            "It needs questions.jsonl, labels.jsonl with a label for each, and their files in tables/.",
        ) from None
