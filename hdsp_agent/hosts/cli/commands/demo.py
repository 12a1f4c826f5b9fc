"""`demo`: a real model answers a question about a real table. The answer is checked, never supplied."""

import csv
import importlib.util
import io
import re
import statistics
import time
from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from hdsp_agent.hosts.cli.commands.run import exit_status, start
from hdsp_agent.protocol.base import AgentError
from hdsp_agent.runs.config import check_model, load_settings, read_config_files
from hdsp_agent.runs.manager import Origin
from hdsp_agent.runs.requests import request_from

QUESTION = "What is the mean body mass of each species in penguins.csv?"
CREDIT = "Palmer Penguins, by Gorman, Horst and Hill, from the Palmer Station LTER (CC0)"


def _true_means(table: str) -> dict[str, float]:
    masses: dict[str, list[float]] = {}
    for row in csv.DictReader(io.StringIO(table)):
        if row["body_mass_g"] != "NA":
            masses.setdefault(row["species"], []).append(float(row["body_mass_g"]))
    return {species: statistics.fmean(values) for species, values in masses.items()}


def _free_name(folder: Path) -> str:
    names = (f"penguins{f'-{number}' if number > 1 else ''}.ipynb" for number in range(1, 10**6))
    return next(name for name in names if not (folder / name).exists())


def demo(arguments: Namespace) -> int:
    if importlib.util.find_spec("pandas") is None:
        raise AgentError(
            "bad_usage", "The demo needs pandas.", 'Run `pip install ".[examples]"` in the checkout.'
        )
    folder = Path(arguments.folder).resolve()
    model = check_model(load_settings(read_config_files(), {}, folder))
    table = files(__package__).joinpath("penguins.csv").read_text(encoding="utf-8")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "penguins.csv").exists():
            (folder / "penguins.csv").write_text(table, encoding="utf-8")
    except OSError as error:
        raise AgentError(
            "bad_usage", f"Cannot write to {folder}: {error.strerror}.", "Pass --folder."
        ) from None
    print(
        f"Question: {QUESTION}\nData: {CREDIT}\nModel: {model}\nThe demo approves the plan for you.\n",
        flush=True,
    )
    started, notebook = time.monotonic(), _free_name(folder)
    result = start(
        arguments, request_from(prompt=QUESTION, mode="plan", notebook=notebook), Origin(folder, approve=True)
    )
    said = [float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*\.?\d*", result.summary)]
    truth = _true_means(table)
    is_right = all(any(abs(number - mean) <= 0.5 for number in said) for mean in truth.values())
    means = ", ".join(f"{species} {mean:.1f} g" for species, mean in truth.items())
    print(
        f"\nWorked out without the agent: {means}. The answer {'agrees' if is_right else 'DOES NOT agree'}."
    )
    print(f"It took {time.monotonic() - started:.0f} s. The notebook is {folder / notebook}")
    return exit_status(result) or (0 if is_right else 1)
