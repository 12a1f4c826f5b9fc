"""The figures of a pass."""

import re
from collections import Counter
from statistics import median

from benchmarks.common import verdict

MAX_TIME_RATIO = 1.25
WARNING_KINDS = {
    "a join multiplied rows": "A join multiplied",
    "no rows left": "has no rows left",
    "a large loss of rows": " lost ",
    "values turned into null": "into null",
}


def _listed(names):
    return ", ".join(f"{name} {n}" for name, n in Counter(names).most_common()) or "none"


def _kind(warning):
    return next((kind for kind, words in WARNING_KINDS.items() if words in warning), "other")


def _fails_alike(comparison):
    failures = (comparison.agent_failure, comparison.nbclient_failure)
    return len({failure and (failure.cell, failure.name) for failure in failures}) == 1


def _failures(comparisons):
    failed = [(c, c.nbclient_failure) for c in comparisons if c.nbclient_failure]
    missing = [name for _, f in failed for name in re.findall(r"No module named '([^'.]+)", f.message)]
    foreseen = [failure.name for c, failure in failed if failure.cell in c.foreseen]
    ran_anyway = sum(cell <= c.cells_run for c in comparisons for cell in c.foreseen)
    yield f"Same first failing cell and error, or none: {sum(map(_fails_alike, comparisons))}"
    yield f"Stop at a failing cell: {len(failed)} ({_listed(failure.name for _, failure in failed)})"
    yield f"  missing modules: {_listed(missing)}"
    yield f"  foreseen by the gate: {_listed(foreseen)}"
    yield f"Cells that the gate called certain to fail, and that ran: {ran_anyway}"


def _warnings(comparisons):
    found = [(_kind(text), c.notebook, cell) for c in comparisons for cell, text in c.warnings]
    cells_run = sum(c.cells_run for c in comparisons)
    yield f"{f'Data warnings, in {cells_run} cells that ran':40}warnings  cells  notebooks"
    for kind in [*sorted({kind for kind, _, _ in found}), "all"]:
        places = [(notebook, cell) for each, notebook, cell in found if kind in (each, "all")]
        yield f"  {kind:38}{len(places):8}{len(set(places)):7}{len(dict(places)):11}"


def report(comparisons):
    """Prints the figures, and says whether the targets are met."""
    for c in comparisons:
        if c.outcome != "same":
            print(f"Notebook {c.notebook}: {c.outcome}. {c.difference}")
    outcomes = [c.outcome for c in comparisons]
    print(f"{len(comparisons)} notebooks: {_listed(outcomes)}")
    print(*_failures(comparisons), *_warnings(comparisons), sep="\n")
    ratios = [c.agent_seconds / c.nbclient_seconds for c in comparisons]
    ours, theirs = sum(c.agent_seconds for c in comparisons), sum(c.nbclient_seconds for c in comparisons)
    print(f"{ours:.0f} s against {theirs:.0f} s; each: median {median(ratios):.2f}, most {max(ratios):.2f}")
    is_quick = verdict("Time against nbclient", ours / theirs, MAX_TIME_RATIO)
    return is_quick and "different" not in outcomes and all(map(_fails_alike, comparisons))
