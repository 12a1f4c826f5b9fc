"""Every call of a reply is carried out or refused, and a model's words end a run only as they should."""

import nbformat
import pytest

from hdsp_agent.agent.model.misplaced_calls import is_call_as_text
from tests.support.agent import cell, done, last_words, plan, step
from tests.support.model_server import call, calls, say

CALL = '{"name": "read_file", "arguments": {"path": "a.py"}}'


@pytest.fixture
def three_cells(folder):
    cells = [nbformat.v4.new_code_cell(f"{name} = 1", id=name) for name in "abc"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "work.ipynb")


def edit(name, search=None, **fields):
    edits = [{"search": search or f"{name} = 1", "replace": f"{name} = 2"}]
    return call("edit_cell", cell_id=name, edits=edits, **fields)


async def allow_all(agent):
    while agent.view.pause and "allow" in agent.view.pause.choices:
        await agent.choose("allow")
    return agent.result


@pytest.mark.parametrize("check", ["a == 2", "a + b + c == 6"])
async def test_every_edit_of_a_reply_is_made_before_the_step_is_checked(agent, model, three_cells, check):
    model.script(plan(step("s", None, check)), calls(*(edit(name, run=True) for name in "abc")), done())
    await agent.ask(yes=True)
    result = await allow_all(agent)
    assert (result.status, agent.statuses, result.iterations) == ("completed", ["verified"], 3)
    assert agent.sources == ["a = 2", "b = 2", "c = 2"]


async def test_a_step_does_not_end_before_the_model_has_read_a_refusal(agent, model, three_cells):
    reply = calls(edit("a", "no such line", run=True), edit("b", run=True))
    model.script(plan(step("s", None, "b == 2")), reply, edit("a", run=True), done())
    await agent.ask(yes=True)
    assert (await allow_all(agent)).status == "completed"
    assert agent.sources == ["a = 2", "b = 2", "c = 1"]


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_write_after_the_repair_is_made_and_the_checks_see_it(agent, model, folder):
    reply = calls(cell("x = 1"), call("write_file", path="x.md", content="One\n"))
    model.script(
        plan(step("s", "x = 1 / 0", "x == 1", {"kind": "file_created", "path": "x.md"})), reply, done()
    )
    assert ((await agent.ask(yes=True)).status, agent.statuses) == ("completed", ["verified"])
    assert (agent.sources, (folder / "x.md").read_text()) == (["x = 1"], "One\n")


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_repair_and_a_signal_in_one_reply_end_the_step(agent, model):
    model.script(plan(step("s", "x = 1 / 0", "x == 1")), calls(cell("x = 1"), done()), done())
    assert ((await agent.ask(yes=True)).status, agent.sources) == ("completed", ["x = 1"])


async def test_cells_that_only_print_are_no_repair_however_many_there_are(agent, model):
    model.script(
        plan(step("s", "x = 1 / 0")), calls(cell("print(1)"), call("list_directory", path=".")), done()
    )
    assert (await agent.ask(yes=True)).status == "failed"


async def test_calls_after_a_signal_are_carried_out_and_the_signal_is_refused(agent, model):
    model.script(calls(done("Early."), cell("x = 1")), done("Late."))
    assert ((await agent.ask(mode="fast")).summary, agent.sources) == ("Late.", ["x = 1"])


async def test_several_proposed_edits_all_reach_the_gate(agent, model, three_cells):
    model.script(calls(edit("a"), edit("b")), done())
    await agent.ask(mode="auto", focus={"intent": "edit", "cell_id": "a"})
    assert [each.cell_id for each in agent.view.plan.plan.steps] == ["a", "b"]
    await agent.approve()
    assert agent.sources == ["a = 2", "b = 2", "c = 1"]


@pytest.mark.parametrize("mode", ["plan", "fast", "auto", "ask"])
async def test_a_models_admission_of_failure_fails_the_run(agent, model, mode):
    work = {"plan": [plan(step("s", "x = 1", "x == 1"))], "fast": [cell("x = 1")]}.get(mode, [])
    model.script(*work, call("signal_completion", summary="The data has no June.", succeeded=False))
    result = await agent.ask(mode=mode, yes=True)
    assert (result.status, result.summary) == ("failed", "The data has no June.")


async def test_a_summary_in_plain_text_is_the_summary(agent, model):
    model.script(plan(step("s", "x = 1", "x == 1")), say("x is 1."))
    result = await agent.ask(yes=True)
    assert (result.status, result.summary, result.iterations) == ("completed", "x is 1.", 2)


async def test_an_answer_may_quote_a_call_but_a_call_as_text_is_sent_back(agent, model):
    answer = 'The log has the entry {"name": "read_file"}, so it read a file.'
    model.script(say(CALL), say(answer))
    result = await agent.ask(mode="ask")
    assert "arrived as text" in last_words(model.requests[1])
    assert (result.summary, result.iterations) == (answer, 2)


async def test_an_answer_that_ends_in_a_quoted_call_is_taken_when_the_model_insists(agent, model):
    answer = f"The last entry of your log is:\n{CALL}"
    model.script(say(answer), say(answer))
    assert (await agent.ask(mode="ask")).summary == answer


async def test_plain_text_after_the_work_ends_fast_mode_and_an_open_step_at_the_third_time(agent, model):
    model.script(cell("x = 1"), *[say("x is 1.")] * 3)
    assert (await agent.ask(mode="fast")).summary == "x is 1."
    write = call("write_file", path="a.txt", content="a")
    model.script(plan(step("s")), write, *[say("Written.")] * 3, done())
    assert (await agent.ask(yes=True)).status == "completed"


async def test_an_admission_of_failure_counts_after_a_claim_of_success_and_while_planning(agent, model):
    admits = call("signal_completion", summary="There is no June.", succeeded=False)
    for script in ([plan(step("s", "x = 1")), calls(done(), admits)], [admits]):
        model.script(*script)
        result = await agent.ask(yes=True)
        assert (result.status, result.summary) == ("failed", "There is no June.")


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        (CALL, True),
        (f"[{CALL}]", True),
        (f"```json\n{CALL}\n```", True),
        (f"Let me look.\n{CALL}", True),
        (f"Let me look. <tool_call>\n{CALL}\n</tool_call>", True),
        ("<function=read_file><parameter=path>a.py</parameter></function>", True),
        (f"[TOOL_CALLS][{CALL}]", True),
        ('{"name": "read_file"}', False),
        (f"For example:\n\n    {CALL}", False),
        ("Llama writes calls as <function=name> followed by JSON.", False),
        ('```json\n{"name": "read_file", "parameters": {"type": "object"}}\n```', False),
        ('{"name": "Ada", "parameters": {}}', False),
        (f"A call looks like {CALL}, in JSON.", False),
        (f"A call looks like this:\n```json\n{CALL}\n```", False),
        (f"Qwen writes `<tool_call>{CALL}</tool_call>`.", False),
        ("Qwen marks calls with <tool_call>, and Mistral with [TOOL_CALLS].", False),
    ],
)
def test_a_call_is_told_from_a_quotation(text, is_call):
    assert is_call_as_text(text, ["read_file"]) == is_call
