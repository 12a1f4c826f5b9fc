"""Runs recorded notebooks as plans, beside nbclient on the same cells.

Each side starts a fresh kernel in a fresh folder, and stops at the first cell that fails. Text, pictures,
HTML and the error must agree. The notebooks' code runs with your rights.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from textwrap import indent

from benchmarks.common import append_result, read_recordings, read_results
from benchmarks.recorded.comparison import Comparison, codes_of, compare
from benchmarks.recorded.report import report
from hdsp_agent.protocol.base import AgentError


def _positive(text):
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number, 1 or more")
    return int(text)


def _arguments(argv):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recorded", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds runs.jsonl and tables/")
    parser.add_argument("numbers", type=int, nargs="*", help="only these notebooks, counted from 0")
    parser.add_argument("--every", type=_positive, default=1, metavar="N", help="take one notebook in N")
    parser.add_argument(
        "--jobs", type=_positive, default=1, help="notebooks at once: at most your idle cores"
    )
    parser.add_argument("--out", type=Path, help="keeps the results, so that the same command resumes")
    parser.add_argument("--show", action="store_true", help="print each data warning with its cell")
    return parser.parse_intermixed_args(argv)


def _chosen(arguments):
    recordings = dict(enumerate(read_recordings(arguments.folder)))
    numbers = arguments.numbers or list(recordings)
    if not numbers or set(numbers) - recordings.keys():
        message = f"{arguments.folder} has {len(recordings)} notebooks."
        raise AgentError("bad_usage", message, "Choose among them, counting from 0.")
    return {number: recordings[number] for number in numbers[:: arguments.every]}


def _compared(folder, recordings, jobs):
    """Both sides of a notebook run in one process, one after the other, so that they meet the same load."""
    pool = ProcessPoolExecutor(jobs, mp_context=multiprocessing.get_context("spawn"))
    try:
        for future in as_completed([pool.submit(compare, folder, *each) for each in recordings.items()]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _measure(arguments):
    chosen, out = _chosen(arguments), arguments.out
    done = {c.notebook: c for c in read_results(out, Comparison)} if out else {}
    remaining = {number: recording for number, recording in chosen.items() if number not in done}
    for comparison in _compared(arguments.folder, remaining, arguments.jobs):
        done[comparison.notebook] = comparison
        if out:
            append_result(out, comparison)
        print(f"Notebook {comparison.notebook}: {comparison.outcome}", file=sys.stderr)
    for number, recording in chosen.items() if arguments.show else ():
        for cell, text in done[number].warnings:
            print(f"Notebook {number}, cell {cell}: {text}\n{indent(codes_of(recording)[cell], '    ')}")
    return report([done[number] for number in chosen])


def main(argv=None):
    try:
        return 0 if _measure(_arguments(argv)) else 1
    except (AgentError, OSError, KeyboardInterrupt) as error:
        print(str(error) or "Stopped. With --out, the same command resumes.", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
