"""The DAEval harness, on questions of our own. The model is scripted, so this says nothing of quality."""

import json

import pytest

from benchmarks.daeval.__main__ import main
from benchmarks.daeval.scoring import is_leniently_right, is_right
from tests.support.agent import done, last_words, plan, step
from tests.support.model_server import fail, say

LABEL = [["mean", "2.50"], ["city", "Oslo"]]


@pytest.mark.parametrize(
    ("answer", "strict", "lenient"),
    [
        ("@mean[2.50] @city[Oslo]", True, True),
        ("```\n@city[ Oslo ]\n@mean[2.5000004]\n```", True, True),
        ("@mean[9] @city[Oslo] No, @mean[2.5]", True, True),
        ("@mean[2.5] @city[Oslo] No, @mean[9]", False, True),
        ("@mean[2.501] @city[Oslo]", False, True),
        ("@mean[2.5] @city[oslo]", False, True),
        ("The mean is 2.498, in Oslo.", False, True),
        ("@mean[2.5]", False, False),
        ("@mean[nan] @city[Oslo]", False, False),
        ("@mean[12.5] @city[Oslo]", False, False),
        ("@mean[-2.5] @city[Oslo]", False, False),
        ("2.5, not Oslo", False, False),
        ("", False, False),
    ],
)
def test_every_part_of_an_answer_must_be_right(answer, strict, lenient):
    assert (is_right(answer, LABEL), is_leniently_right(answer, LABEL)) == (strict, lenient)


def test_a_value_may_be_nan_or_a_list():
    assert is_right("@a[nan] @b[[1, 2]]", [["a", "nan"], ["b", "[1, 2]"]])


@pytest.fixture
def data(tmp_path):
    root = tmp_path / "data"
    (root / "tables").mkdir(parents=True)
    (root / "tables" / "rain.csv").write_text("city,mm\nOslo,2\nBergen,3\n")
    common = {"constraints": "Use pandas.", "format": "@mm[number]", "file_name": "rain.csv"}
    questions = [
        {"id": 1, "question": "What is the total?", "level": "easy", **common},
        {"id": 2, "question": "What is the most?", "level": "hard", **common},
    ]
    labels = [{"id": 1, "common_answers": [["mm", "5"]]}, {"id": 2, "common_answers": [["mm", "3"]]}]
    for name, rows in (("questions", questions), ("labels", labels)):
        (root / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return root


def script(code):
    return say(f"```python\n{code}\n```")


def test_a_broken_pass_resumes_without_asking_again(data, folder, model, capsys):
    arguments = [str(data), "--loop", "bare"]
    model.script(script("1 / 0"), script("print('@mm[5]')"), fail(401))
    assert main(arguments) == 1
    assert "Oslo,2" in last_words(model.requests[0])
    assert "ZeroDivisionError" in last_words(model.requests[1])
    with (folder / "daeval-attempts.jsonl").open("a") as attempts:
        attempts.write('{"version": 1, "mod')

    model.reset()
    model.script(*[script("1 / 0")] * 3)
    assert main(arguments) == 0
    assert main(arguments) == 0

    assert len(model.requests) == 3
    assert "What is the most?" in last_words(model.requests[0])
    report = capsys.readouterr().out
    for row in ("Right, easy | 1/1", "Right, hard | 0/1", "Repairs | 3", "Requests | 5"):
        assert row in report


def test_a_wrong_answer_whose_checks_passed_is_counted(data, folder, model, capsys):
    model.script(plan(step("a", "mm = 5", "mm == 5")), done("@mm[5]"))
    model.script(plan(step("a", "mm = typo")), plan(step("a", "mm = 4", "mm == 4")), done("@mm[4]"))
    model.script(script("print('@mm[5]')"), script("print(3)"))

    assert main([str(data)]) == 0

    report = capsys.readouterr().out
    assert "| Right, all | 1/2 (50%) | 1/2 (50%) |" in report
    assert "| Passed the gate at first try | 1/2 (50%) | - |" in report
    assert "| Wrong, yet reported as verified | 1/2 (50%) | - |" in report
    assert "lenient: 1 / 2 = 0.50" in report


def test_an_outage_is_not_scored_as_the_agents_wrong_answer(data, folder, model):
    model.script(fail(401))
    assert main([str(data), "--loop", "agent"]) == 1
    assert not (folder / "daeval-attempts.jsonl").exists()


def test_a_wrong_folder_or_results_file_is_named_and_left_alone(data, folder, model, capsys):
    (folder / "notes.txt").write_text("Mine\n")
    assert main([str(folder)]) == main([str(data), "--out", "notes.txt"]) == 1
    errors = capsys.readouterr().err
    assert "is not a DAEval folder" in errors
    assert "notes.txt holds something else" in errors
    assert (folder / "notes.txt").read_text() == "Mine\n"
