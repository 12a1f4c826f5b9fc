"""How often the gate speaks up on real model-written notebooks, and whether it is right.

    python -m benchmarks.gate_warnings FOLDER [--show]

Each notebook in FOLDER/runs.jsonl becomes a plan with one step a cell. Nothing is run: `failed` is what
happened when the notebook was recorded, in a kernel that already held pd, np and plt. Modules are looked up
in this environment, not in that one.

Many recordings lack cells that did run, so a cell can be marked as having run with a name that nothing in
its notebook defines. Ruff's undefined-name rule, on the cells joined into one script, is a second opinion.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from fnmatch import fnmatch
from pathlib import Path
from statistics import median

from benchmarks.common import read_recordings
from hdsp_agent.analysis import read_code
from hdsp_agent.plans import needed_modules, review_plan
from hdsp_agent.protocol.plan import Plan, Step

KERNEL_NAMES = {"pd", "np", "plt"}


def review(notebook):
    steps = [
        Step(id=str(index), description="", code=cell["code"])
        for index, cell in enumerate(notebook["cells"], 1)
    ]
    plan = Plan(goal="", steps=steps)
    missing = {module for module in needed_modules(plan) if not importlib.util.find_spec(module)}
    user_files = ["input", f"input/{notebook['file_name']}"]

    def is_user_file(pattern):
        return any(fnmatch(path, pattern) and path.count("/") == pattern.count("/") for path in user_files)

    return review_plan(plan, kernel_names=KERNEL_NAMES, missing_modules=missing, is_user_file=is_user_file)


def remarks(result):
    """(label, cell number, text) for everything that a user would be shown. Cells carry no checks."""
    for finding in result.findings:
        if finding.rule != "no_check":
            yield f"{finding.rule} ({finding.severity})", int(finding.step_id), finding.message
    for step_id, hazards in result.hazards.items():
        for hazard in hazards:
            yield f"hazard: {hazard.kind}", int(step_id), f"{hazard.detail}: {hazard.code}"


def undefined_for_ruff(notebooks):
    """(notebook number, name) for each name that Ruff finds undefined."""
    with tempfile.TemporaryDirectory() as folder:
        for number, notebook in notebooks.items():
            code = "\n".join(
                [" = ".join([*KERNEL_NAMES, "display", "None"]), *(c["code"] for c in notebook["cells"])]
            )
            Path(folder, f"{number}.py").write_text(code, encoding="utf-8")
        options = ["--isolated", "--no-cache", "--select=F821", "--output-format=json", "--exit-zero"]
        output = subprocess.check_output([sys.executable, "-m", "ruff", "check", *options, folder])
    faults = [fault for fault in json.loads(output) if fault["code"] == "F821"]
    return {(int(Path(fault["filename"]).stem), fault["message"].split("`")[1]) for fault in faults}


def report(notebooks, results):
    fired, undefined = defaultdict(dict), set()
    for number, result in results.items():
        for label, index, text in remarks(result):
            fired[label][number, index] = notebooks[number]["cells"][index - 1]["failed"]
            if label.startswith("undefined_name"):
                undefined.add((number, text.split("`")[1]))
    cells = [cell for notebook in notebooks.values() for cell in notebook["cells"]]
    print(
        f"{len(notebooks)} notebooks with code, {len(cells)} cells, {sum(c['failed'] for c in cells)} failed"
    )
    print(f"{'':32}{'cells':>7}{'failed':>8}{'ran':>6}")
    for label, places in sorted(fired.items()):
        print(f"{label:32}{len(places):7}{sum(places.values()):8}{len(places) - sum(places.values()):6}")
    print(f"Hazards: {sum(len(found) for result in results.values() for found in result.hazards.values())}")
    print(
        "Risk: " + ", ".join(f"{n} {risk}" for risk, n in Counter(r.risk for r in results.values()).items())
    )

    warned = {number for label in fired if "certain" in label for number, _ in fired[label]}
    failed = {number for number, notebook in notebooks.items() if any(c["failed"] for c in notebook["cells"])}
    print(f"Notebooks with a failed cell: {len(failed)}, with a certain finding: {len(failed & warned)}")
    print(
        f"Notebooks without: {len(notebooks) - len(failed)}, with a certain finding: {len(warned - failed)}"
    )
    ruff = undefined_for_ruff(notebooks)
    print(f"Undefined names: {len(undefined & ruff)} found by both the gate and Ruff")
    print(f"  only by the gate: {sorted(undefined - ruff)}\n  only by Ruff: {sorted(ruff - undefined)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--show", action="store_true", help="print every finding and hazard")
    arguments = parser.parse_args()
    notebooks = {n: each for n, each in enumerate(read_recordings(arguments.folder)) if each["cells"]}

    read_code("pass")  # Imports IPython before the clock starts.
    results, seconds = {}, []
    for number, notebook in notebooks.items():
        start = time.process_time()
        results[number] = review(notebook)
        seconds.append(time.process_time() - start)
        for label, index, text in remarks(results[number]) if arguments.show else ():
            print(f"notebook {number}, cell {index} | {label} | {text}")
    report(notebooks, results)
    print(f"CPU time a review: median {median(seconds) * 1000:.1f} ms, longest {max(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
