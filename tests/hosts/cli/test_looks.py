"""Looks at the command line."""

from tests.hosts.cli.support import hdsp, run, sources
from tests.support.agent import look
from tests.support.model_server import say

CODE = "for n in range(20): print('row', n)"


def test_a_look_is_shown_folded_printed_whole_and_kept(model, folder):
    model.script(look(CODE), say("Twenty."))
    done = run("--mode", "ask")
    run_id = done.result["run_id"]
    assert f"    {CODE}\n    │ row 0" in done.err and "15 more lines" in done.err
    assert "row 19" not in done.err and f"hdsp-agent looks {run_id}" in done.err
    assert done.result["looks"][0]["output"].endswith("row 19") and sources() == []

    assert "│ row 19" in hdsp("looks", run_id).out
    assert (hdsp("looks", run_id, "--keep", 1).status, sources()) == (0, [CODE])
    missing = hdsp("looks", run_id, "--keep", 2)
    assert missing.status == 2 and "no look 2" in missing.err
