"""What the user approved is what runs: a model replaces their code only if they allow it."""

import pytest

from tests.support.agent import cell, done, plan, step
from tests.support.model_server import call

ADELIE, GENTOO = "kept = ['Adelie'] * 152", "kept = ['Gentoo'] * 124"
GIVE_UP = call("signal_completion", summary="The check is outdated.", succeeded=False)


async def edit(agent, index=0, **fields):
    edited = agent.view.plan.plan.model_copy(deep=True)
    edited.steps[index] = edited.steps[index].model_validate(edited.steps[index].model_dump() | fields)
    await agent.send("edit", plan_version=agent.view.plan.version, plan=edited)


def doubts(agent):
    return {
        view.id: found.message
        for view in agent.view.steps
        for found in view.findings
        if "outdated" in found.rule
    }


async def until_the_repair(agent, model):
    model.script(plan(step("a", "n = 1"), step("keep", ADELIE, "len(kept) == 152")), cell(ADELIE))
    await agent.ask()
    await edit(agent, 1, code=GENTOO)
    return await agent.approve()


async def test_a_repair_of_an_edited_step_waits_and_shows_both_sides(agent, model):
    result = await until_the_repair(agent, model)
    assert (result.status, agent.sources) == ("paused", ["n = 1"])
    assert agent.view.pause.code == ADELIE
    assert "len(kept) == 152" in agent.view.pause.detail


async def test_the_user_can_allow_the_repair(agent, model):
    await until_the_repair(agent, model)
    model.script(done())
    assert (await agent.choose("allow")).status == "completed"
    assert agent.sources == ["n = 1", ADELIE]


async def test_a_declined_repair_fails_the_step(agent, model):
    await until_the_repair(agent, model)
    model.script(GIVE_UP)
    await agent.choose("decline")
    assert (agent.statuses[1], agent.sources) == ("failed", ["n = 1"])


async def test_the_user_can_go_back_and_mend_the_check(agent, model):
    await until_the_repair(agent, model)
    model.script(done())
    assert (await agent.choose("edit")).status == "awaiting_approval"
    assert list(doubts(agent)) == ["keep"]
    await edit(agent, 1, checks=[{"kind": "assert", "expr": "len(kept) == 124"}])
    assert doubts(agent) == {}
    assert (await agent.approve()).status == "completed"
    assert (agent.sources, agent.statuses[1]) == (["n = 1", GENTOO], "verified")


@pytest.mark.usefixtures("no_rehearsal")
async def test_a_step_that_the_user_left_alone_is_repaired_unasked(agent, model):
    model.script(plan(step("a", "n = 1"), step("b", "m = 1 / 0", "m == 2")), cell("m = n"), done())
    await agent.ask()
    await edit(agent, code="n = 2")
    assert (await agent.approve()).status == "completed"


@pytest.mark.parametrize(
    ("source", "repair"),
    [
        ("```python\n1 / 0\n```", cell("x = 1")),
        ("```sh\nexit 1\n```", call("run_command", command="true")),
        ("```sh\nexit 1\n```", call("write_file", path="made.txt", content="x")),
    ],
)
async def test_yes_does_not_let_a_model_replace_the_code_of_a_loaded_plan(agent, model, source, repair):
    model.script(repair)
    indented = "".join(f"  {line}\n" for line in source.splitlines())
    result = await agent.ask(yes=True, plan_markdown=f"# Goal\n\n## Steps\n\n- [ ] `a`: Do it\n\n{indented}")
    assert (result.status, agent.view.pause.choices) == ("paused", ["allow", "decline", "abort"])
    assert (agent.sources, result.files_created) == ([], [])


async def test_yes_does_not_approve_a_new_plan_that_drops_the_users_code(agent, model):
    model.script(GIVE_UP, plan(step("other", "x = 1")))
    markdown = "# Goal\n\n## Steps\n\n- [ ] `a`: Do it\n\n  ```python\n  1 / 0\n  ```\n"
    await agent.ask(yes=True, plan_markdown=markdown)
    assert (await agent.choose("replan")).status == "awaiting_approval"
    assert "code that you wrote for step a" in agent.view.plan.findings[0].message


async def test_the_gate_names_each_check_that_an_edit_may_have_outdated(agent, model):
    steps = [
        step("keep", ADELIE, "len(kept) == 152"),
        step("first", "first = kept[0]", "first == 'Adelie'"),
        step("count", "n = len(kept)", "n > 0"),
    ]
    model.script(plan(*steps))
    await agent.ask()
    await edit(agent, code=GENTOO)
    await edit(agent, 2, note="A later edit keeps the warnings.")
    assert list(doubts(agent)) == ["keep", "first"]
    assert "“Adelie”" in doubts(agent)["first"]
