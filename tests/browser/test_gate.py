"""Reviewing and changing a plan in the sidebar."""

import json

from playwright.sync_api import expect

from tests.browser.scenes import WAIT_FOR_GO, done, plan, step
from tests.support.model_server import call, say


def test_steps_are_edited_moved_and_removed_before_they_run(open_tab, model):
    model.script(plan("x = 1", "y = 2", "z = 3", "w = 4"), done())
    tab = open_tab("pass")
    tab.ask("set some numbers")

    tab.steps.nth(0).get_by_label("Edit step").click()
    tab.steps.nth(0).locator(".cm-content").press("End")
    tab.page.keyboard.type("00")
    tab.sidebar.get_by_label("Description").fill("A hundred")
    tab.sidebar.get_by_label("Note for the agent").fill("keep it whole")
    expect(tab.button("Approve")).to_be_disabled()
    tab.button("Save").click()
    expect(tab.steps.nth(0)).to_contain_text("Your note: keep it whole")

    tab.steps.nth(1).get_by_label("Remove step").click()
    expect(tab.steps).to_have_count(3)
    tab.steps.nth(2).get_by_label("Move step up").click()
    expect(tab.steps).to_contain_text(["A hundred", "Step d", "Step c"])
    assert tab.value_of("x") == "NameError"

    tab.approve()
    assert tab.sources == ["pass", "x = 100", "w = 4", "z = 3"]
    assert len(model.requests) == 2


def test_feedback_and_questions_never_approve_and_a_revision_shows_what_changed(open_tab, model):
    model.script(plan("x = 1"), say("Because it is the first."), plan("x = 1", "y = 2"), done())
    tab = open_tab("pass")
    tab.ask("set x")
    box = tab.sidebar.locator(".hdsp-dock .hdsp-reply textarea")

    tab.button("Ask").click()
    box.fill("why one?")
    box.press("Enter")
    expect(tab.run).to_contain_text("Because it is the first.")

    box.fill("yes, go ahead, but set y too")
    box.press("Enter")
    expect(tab.steps).to_have_count(2)
    expect(tab.run).to_contain_text("What changed")
    assert "set y too" in json.dumps(model.requests[-1])
    assert tab.sources == ["pass"]

    tab.button("Step by step").click()
    tab.expect_status("paused")
    expect(tab.steps.nth(1)).to_have_attribute("data-status", "pending")
    assert [tab.value_of("x"), tab.value_of("y")] == ["1", "NameError"]
    tab.button("Run this step").click()
    tab.expect_status("completed")
    assert tab.value_of("y") == "2"


def test_the_step_editor_doubts_an_old_check_and_edits_it(open_tab, model):
    model.script(plan(step("a", "x = 1", "x == 1", "x < 5")), done())
    tab = open_tab("pass")
    tab.ask("set x")

    tab.steps.first.get_by_label("Edit step").click()
    tab.steps.first.locator(".cm-content").press("End")
    tab.page.keyboard.type("0")
    doubts = tab.sidebar.get_by_text("Does this check still hold?")
    expect(doubts).to_have_count(2)
    tab.button("Save").click()
    expect(tab.steps.first).to_contain_text("was written for the code before your edit")

    tab.steps.first.get_by_label("Edit step").click()
    tab.sidebar.get_by_label("Check 1", exact=True).fill("x == 10")
    tab.sidebar.get_by_label("Remove check 2").click()
    tab.button("Save").click()
    expect(tab.steps.first).not_to_contain_text("before your edit")
    tab.approve()
    assert (tab.sources, len(model.requests)) == (["pass", "x = 10"], 2)


def test_a_plan_is_exported_and_an_edited_one_loads_back(open_tab, model):
    model.script(plan(step("a", "x = 111", "x > 0")), done())
    tab = open_tab("pass")
    tab.ask("set x")

    with tab.page.expect_download() as download:
        tab.button("Export as PLAN.md").click()
    text = download.value.path().read_text()

    def load(markdown):
        with tab.page.expect_file_chooser() as chooser:
            tab.button("Load an edited PLAN.md").click()
        chooser.value.set_files({"name": "PLAN.md", "mimeType": "text/markdown", "buffer": markdown.encode()})

    load("Not a plan.")
    expect(tab.run.get_by_role("alert")).to_be_visible()
    load(text.replace("111", "222"))
    expect(tab.steps.first).to_contain_text("x = 222")
    tab.approve()
    assert tab.value_of("x") == "222"


def test_questions_have_clickable_answers_and_a_risky_action_pauses(open_tab, model):
    asking = call("ask_user", questions=[{"question": "Which file?", "options": ["Penguins", "Other"]}])
    model.script(asking, call("run_cell", code="import os\nos.remove('penguins.csv')"), done("Left alone."))
    tab = open_tab("pass")
    tab.ask("tidy up", mode="Fast")

    tab.button("Penguins").click()
    expect(tab.run.get_by_role("group", name="Paused")).to_contain_text("os.remove('penguins.csv')")
    tab.button("Decline").click()

    expect(tab.run).to_contain_text("Left alone.")
    assert (tab.folder / "penguins.csv").exists()


def test_a_new_project_is_planned_from_its_playbook(open_tab, model):
    model.script(plan("x = 1"))
    tab = open_tab("pass")
    tab.ask("a tool that averages numbers", mode="New project")
    expect(tab.button("Approve")).to_be_visible()
    assert "pyproject.toml" in json.dumps(model.requests[0])


def test_plans_approved_in_advance_and_continue_after_stop(open_tab, model):
    first = call("create_plan", goal="Find the rate", steps=[step("a", "rate = 42")], continues=True)
    model.script(first, plan(step("b", f"rate /= 10\n{WAIT_FOR_GO}")), done())
    tab = open_tab("pass")
    tab.ask("scale the rate")
    expect(tab.button("Approve this and later plans")).to_be_visible()
    tab.button("Approve this and later plans").click()
    expect(tab.output(2)).to_contain_text("waiting")

    tab.button("Stop").click()
    tab.expect_status("cancelled")
    tab.go()
    tab.button("Continue").click()
    tab.expect_status("completed")
    assert (len(tab.sources), tab.value_of("rate")) == (3, "4.2")
