"""Prompting, progress and review in the sidebar."""

import json

from playwright.sync_api import expect

from tests.browser.scenes import WAIT_FOR_GO, done, plan, step
from tests.browser.tab import write_notebook
from tests.support.model_server import ModelServer, call, fail, hang, say


def test_the_keyboard_opens_the_prompt_completes_mentions_and_sends(open_tab, model):
    model.script(say("It is **small**."))
    tab = open_tab("tiny_number = 1")
    tab.run_all()
    tab.wait("panel.model.cells.get(0).executionCount")
    keys = tab.page.keyboard

    tab.cell(0).locator(".cm-content").click()
    keys.press("ControlOrMeta+Shift+Space")
    expect(tab.prompt).to_be_focused()
    for typed, option in [("is @tiny", "tiny_number"), ("in @peng", "penguins.csv")]:
        keys.type(typed)
        expect(tab.sidebar.get_by_role("listbox").get_by_role("option")).to_contain_text([option])
        keys.press("Enter")
    expect(tab.prompt).to_have_value("is @tiny_number in @penguins.csv ")
    keys.press("Enter")

    expect(tab.run.locator("strong")).to_have_text("small")
    expect(tab.prompt).to_have_value("")
    tab.button("Show what was sent to the model").click()
    assert "is @tiny_number in" in tab.page.get_by_label("Sent text").input_value()


def test_text_streams_a_refused_prompt_is_kept_and_stop_ends_the_wait(open_tab, model):
    model.script(hang("Half a *thought*"))
    tab = open_tab("pass")
    tab.button("What data is in this folder?").click()
    tab.button("Send").click()
    expect(tab.run.locator("em")).to_have_text("thought")

    tab.ask("and another thing")
    expect(tab.sidebar.get_by_role("alert")).to_be_visible()
    expect(tab.prompt).to_have_value("and another thing")

    tab.button("Stop").click()
    tab.expect_status("cancelled")
    tab.until(lambda: not model.hanging.is_set(), "the request to be dropped")


def test_a_wait_for_a_busy_model_is_visible(open_tab, model):
    model.script(fail(429, retry_after=4), say("Here at last."))
    tab = open_tab("pass")
    tab.ask("hello", mode="Ask")

    expect(tab.sidebar.locator(".hdsp-headline")).to_contain_text("Retrying in")
    expect(tab.run).to_contain_text("Here at last.")


def test_a_run_shows_its_proof_and_is_undone_by_step_and_whole(open_tab, model):
    load = step("load", "import pandas as pd\ndf = pd.read_csv('penguins.csv')", "len(df) == 344")
    drop = step("drop", "df = df.dropna(subset=['mass'])", "len(df) == 342")
    write = step("write", "df.to_csv('clean.csv')")
    repair = call("run_cell", code="df = df.dropna(subset=['body_mass_g'])")
    model.script(plan(load, drop, write), repair, done())
    tab = open_tab("pass")
    tab.ask("clean it")
    tab.approve()

    expect(tab.steps.nth(1)).to_contain_text("1/1 check · 1 failed attempt")
    expect(tab.steps.nth(1)).to_contain_text("344 → 342")
    expect(tab.steps.nth(2)).to_have_attribute("data-status", "unverified")
    expect(tab.button("clean.csv")).to_be_visible()
    assert len(tab.cells) == 4

    tab.steps.nth(2).get_by_role("button", name="Step write").click()
    expect(tab.notebook.locator(".jp-Cell.jp-mod-active")).to_contain_text("to_csv")
    tab.steps.nth(2).get_by_role("button", name="Undo").click()
    expect(tab.steps.nth(2)).to_have_attribute("data-status", "undone")
    assert not (tab.folder / "clean.csv").exists()
    assert tab.value_of("len(df)") == "342"

    tab.button("Undo the run").click()
    tab.until(lambda: tab.sources == ["pass"], "the cells to go")
    assert tab.value_of("df") == "NameError"


def test_a_change_to_a_file_shows_its_diff_and_can_be_rejected(open_tab, model):
    edit = call("edit_file", path="notes.txt", edits=[{"search": "old", "replace": "new"}])
    model.script(call("read_file", path="notes.txt"), edit, done())
    tab = open_tab("pass")
    (tab.folder / "notes.txt").write_text("old\n")
    tab.ask("update the notes", mode="Fast")
    tab.expect_status("completed")

    expect(tab.run.locator("del")).to_have_text("-old")
    expect(tab.run.locator("ins")).to_have_text("+new")
    tab.button("Reject").click()
    tab.until(lambda: (tab.folder / "notes.txt").read_text() == "old\n", "the old text")


def test_a_run_waits_behind_the_users_cell_and_stop_leaves_that_cell_alone(open_tab, model):
    model.script(plan("x = 1"))
    tab = open_tab(WAIT_FOR_GO + "\nmine = 'finished'")
    tab.ask("set x")
    expect(tab.button("Approve")).to_be_visible()
    tab.run_all()
    expect(tab.output(0)).to_have_text("waiting")

    tab.button("Approve").click()
    tab.button("Stop").click()
    tab.expect_status("cancelled")
    tab.go()

    assert [tab.value_of("mine"), tab.value_of("x")] == ["'finished'", "NameError"]


def test_text_from_a_model_runs_nothing_and_loads_nothing(open_tab, model):
    with ModelServer() as elsewhere:
        tag = f"<img src='{elsewhere.url}/tag.png' onerror='window.hacked = 1'>"
        text = (
            f"![chart]({elsewhere.url}/a.png) {tag} [link](javascript:window.hacked=1)\n\n"
            f"<style>@import '{elsewhere.url}/a.css';</style>\n\n"
            f"```mermaid\nflowchart TD\n  A@{{ img: '{elsewhere.url}/b.png' }}\n```\n\nThe end."
        )
        model.script(plan(step("a", f'print("""{tag}""")') | {"description": tag}, goal=tag), done(text))
        tab = open_tab("%load_ext hdsp_agent", "%agent --plan show it")
        fetched = []
        tab.page.on("request", lambda request: fetched.append(request.url))
        tab.run_all()
        expect(tab.output(1)).to_contain_text(tag)
        tab.approve()
        tab.wait_for_cells()

        expect(tab.run.get_by_role("heading")).to_have_text(tag)
        expect(tab.run).to_contain_text("[image: chart]")
        expect(tab.output(1)).to_contain_text("The end.")
        expect(tab.page.locator("a[href^=javascript]")).to_have_count(0)
        tab.page.wait_for_timeout(1000)
        assert not [url for url in fetched if url.startswith(elsewhere.url)]
        assert tab.evaluate("window.hacked") is None


def test_a_long_plan_fits_a_narrow_sidebar_and_every_control_has_a_name(open_tab, model):
    steps = [step(f"s{number}", f"a_rather_long_name_{'x' * 60} = {number}") for number in range(200)]
    model.script(plan(*steps))
    tab = open_tab("pass")
    tab.ask("count " + "x" * 200)
    expect(tab.steps).to_have_count(200)

    assert tab.sidebar.bounding_box()["width"] <= 251
    runs = tab.sidebar.get_by_role("region", name="Conversation")
    assert runs.evaluate("list => list.scrollWidth <= list.clientWidth")
    expect(tab.run.get_by_role("heading")).to_be_in_viewport()
    tab.steps.last.scroll_into_view_if_needed()
    expect(tab.button("Approve")).to_be_in_viewport()
    controls = [line.strip() for line in tab.sidebar.aria_snapshot().splitlines()]
    assert not {"- button", "- textbox", "- combobox"} & {line.rstrip(":") for line in controls}


def test_a_new_conversation_forgets_the_old_turns(open_tab, model):
    model.script(say("A walrus."), say("Still a walrus."), say("No idea."))
    tab = open_tab("pass")
    for prompt, answer in [("name an animal", "A walrus."), ("and now?", "Still a walrus.")]:
        tab.ask(prompt, mode="Ask")
        expect(tab.run).to_contain_text(answer)
        tab.expect_status("completed")
    assert "walrus" in json.dumps(model.requests[1])

    tab.button("New conversation").click()
    tab.page.get_by_role("button", name="Start anew").click()
    expect(tab.sidebar.locator(".hdsp-welcome")).to_be_visible()
    tab.ask("and now?", mode="Ask")

    expect(tab.run).to_contain_text("No idea.")
    assert "walrus" not in json.dumps(model.requests[2])


def test_a_new_conversation_says_that_it_stops_the_run_and_keeps_its_undo(open_tab, model):
    model.script(plan("x = 1", WAIT_FOR_GO))
    tab = open_tab("pass")
    tab.ask("take your time")
    tab.button("Approve").click()
    expect(tab.output(2)).to_have_text("waiting")

    tab.button("New conversation").click()
    expect(tab.page.locator(".jp-Dialog")).to_contain_text("still at work")
    tab.page.get_by_role("button", name="Stop it and start anew").click()
    expect(tab.button("Show 1 earlier run")).to_be_in_viewport(ratio=1)

    # The cells were never saved, so the server must send them again.
    tab.reload().until(lambda: tab.sources[:2] == ["pass", "x = 1"], "the cells")
    tab.button("Show 1 earlier run").click()
    tab.expect_status("cancelled")
    tab.button("Undo the run").click()
    tab.until(lambda: tab.sources == ["pass"], "the undo")
    assert tab.value_of("x") == "NameError"


def test_the_mode_belongs_to_one_notebook_and_ends_when_that_is_closed(open_tab):
    tab = open_tab("pass")
    other = tab.path.replace("a.ipynb", "b.ipynb")
    write_notebook(tab.jupyter.root / other, "pass")
    mode = tab.sidebar.get_by_label("Mode", exact=True)

    def mode_of(path):
        tab.command("docmanager:open", path=path)
        expect(tab.sidebar.locator(".hdsp-header")).to_contain_text(path.rpartition("/")[2])
        return mode.input_value()

    mode.select_option("Fast")
    assert (mode_of(other), mode_of(tab.path)) == ("Auto", "Fast")
    tab.evaluate("panel.context.rename('renamed.ipynb')")
    old, tab.path = tab.path, tab.path.replace("a.ipynb", "renamed.ipynb")
    write_notebook(tab.jupyter.root / old, "pass")
    assert (mode_of(old), mode_of(tab.path)) == ("Auto", "Fast")
    tab.evaluate("panel.dispose()")
    assert (mode_of(other), mode_of(tab.path)) == ("Auto", "Auto")
