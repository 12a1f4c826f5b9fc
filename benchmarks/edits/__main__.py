import argparse
import contextlib
import difflib
import json
import time
from collections import Counter, defaultdict

from benchmarks.edits.cases import generate, joined, sources
from hdsp_agent.editing import EditError, apply_edits, unified_diff
from hdsp_agent.protocol.text import estimate_tokens

VERDICTS = ("right", "refused", "wrong")
ABSENT = [
    "def summarise_orders(orders, region):",
    '    """Total the revenue of one region."""',
    "    if not orders:",
    "        return None",
    '    chosen = [order for order in orders if order["region"] == region]',
    '    total = sum(order["price"] * order["units"] for order in chosen)',
    "    try:",
    "        return round(total, 2)",
]


def judge(case):
    try:
        result = apply_edits(case.text, case.edits)
    except EditError as error:
        return ("right" if case.expected is None else "refused"), error.message
    if result == case.expected:
        return "right", ""
    return "wrong", unified_diff(case.expected or case.text, result, "result") or "applied as a no-op"


def report_accuracy(cases, show):
    tallies = defaultdict(Counter)
    for case in cases:
        verdict, detail = judge(case)
        tallies[case.kind][verdict] += 1
        if verdict in show:
            print(f"== {verdict}: {case.kind}\n{case.edits}\n-- {detail}")
    tallies["all"] = sum(tallies.values(), Counter())
    print(f"{'':26}" + "".join(f"{verdict:>9}" for verdict in VERDICTS))
    for kind, tally in tallies.items():
        print(f"{kind:26}" + "".join(f"{tally[verdict]:9}" for verdict in VERDICTS))
    print(f"Right: {tallies['all']['right'] / len(cases):.2%} of {len(cases):,}")


def report_tokens(cases):
    sizes = [
        (estimate_tokens(json.dumps(case.edits)), estimate_tokens(json.dumps(case.expected)))
        for case in cases
        if case.expected
    ]
    edits, rewrites = map(sum, zip(*sizes, strict=True))
    least = min(1 - edit / rewrite for edit, rewrite in sizes)
    print(f"Estimated tokens: {edits:,} as edits, {rewrites:,} as whole files.", end=" ")
    print(f"Saved: {1 - edits / rewrites:.1%} in all, {least:.1%} at least.")


def cpu_seconds(function, *arguments, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def miss(text):
    with contextlib.suppress(EditError):
        apply_edits(text, [{"search": joined(ABSENT), "replace": joined(ABSENT).replace("2)", "3)")}])
        raise AssertionError("The absent lines were found.")


def sliding_window(lines):
    matcher = difflib.SequenceMatcher(b=joined(ABSENT))
    for start in range(len(lines) - len(ABSENT) + 1):
        matcher.set_seq1(joined(lines[start : start + len(ABSENT)]))
        matcher.ratio()


def report_speed():
    lines = [line for source in sources() for line in source]
    times = {
        size: cpu_seconds(miss, joined(lines[:size]), repeats=7) for size in (5000, 10_000, 20_000, 40_000)
    }
    print("A miss: " + ", ".join(f"{size:,} lines {took * 1000:.1f} ms" for size, took in times.items()))
    baseline = cpu_seconds(sliding_window, lines[:10_000], repeats=1)
    print(f"difflib window, 10,000 lines: {baseline:.2f} s, {baseline / times[10_000]:.0f} times as long.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.edits")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--per-kind", type=int, default=100)
    parser.add_argument("--show", nargs="+", choices=VERDICTS, default=[], help="print these cases")
    options = parser.parse_args()
    cases = list(generate(options.seed, options.per_kind))
    report_accuracy(cases, options.show)
    report_tokens(cases)
    report_speed()


if __name__ == "__main__":
    main()
