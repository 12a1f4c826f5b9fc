"""A project is done only when code finds it whole. The model here is scripted."""

import pytest

from hdsp_agent import AgentError
from hdsp_agent.protocol.commands import RunRequest
from hdsp_agent.runs.local import LocalHost
from hdsp_agent.runs.manager import Origin, RunManager
from tests.hosts.cli.support import hdsp, resume, run, sources
from tests.support.agent import cell, done, last_words, plan, step
from tests.support.model_server import call, calls, say

FILES = {
    "pyproject.toml": '[project]\nname = "shop"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "README.md": "# shop\n\nAdds up prices. Test it with `pytest`.\n",
    "shop/__init__.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_shop.py": "from shop import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n",
}
SHOW = step("show", "from shop import total\nprint(total([4, 5]))", "total([4, 5]) > 0")


@pytest.fixture(autouse=True)
def quick_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def writes(files):
    return calls(*(call("write_file", path=path, content=text) for path, text in files.items()))


def new(*words):
    return hdsp("new", "shop", "Add up prices", "--json", *words)


def test_a_project_gets_its_folder_a_notebook_and_tests_that_pass(model, folder):
    model.script(plan(step("files", files=list(FILES)), SHOW), writes(FILES), done(), done("Made."))
    waiting = new()
    assert waiting.status == 3
    assert "A new project" in last_words(model.requests[0])

    made = resume(waiting, "--yes")

    assert (made.status, made.result["summary"]) == (0, "Made.")
    assert set(made.result["files_created"]) == set(FILES)
    assert "tests pass: 1 passed" in made.err
    assert sources("shop/shop.ipynb") == [SHOW["code"]]
    assert "holds a project already" in new("--yes").err


def test_failing_tests_and_placeholders_go_back_to_the_planner(model, folder):
    faulty = FILES | {"shop/__init__.py": "def total(prices):\n    return 1\n", "README.md": "# shop\nTODO\n"}
    mends = {path: FILES[path] for path in ("shop/__init__.py", "README.md")}
    model.script(
        plan(step("files"), SHOW, step("test", command="python -m pytest || true")), writes(faulty), done()
    )
    model.script(plan(step("mend")), writes(mends), done(), done("Mended."))

    made = new("--yes")

    assert (made.status, made.result["summary"]) == (0, "Mended.")
    assert "README.md, line 2" in str(model.requests[3])
    assert "test_total" in str(model.requests[3])


def test_a_project_that_never_gets_whole_fails(model, folder):
    model.script(say("Here you are."), *(plan(step(f"s{n}", command="true")) for n in range(4)))
    failed = run("--yes", "--playbook", "project")
    assert (failed.status, failed.result["status"], model.remaining) == (1, "failed", 0)
    for missing in ("README", "dependencies", "notebook", "test_"):
        assert missing in failed.result["summary"]


def test_invented_data_must_be_declared_and_skipped_tests_do_not_pass(model, folder):
    skipped = f"import pytest\n\npytestmark = pytest.mark.skip\n{FILES['tests/test_shop.py']}"
    files = FILES | {"prices.csv": "price\n4\n5\n", "tests/test_shop.py": skipped}
    honest = {"README.md": FILES["README.md"] + "The prices are synthetic.\n"}
    model.script(writes(files), cell(SHOW["code"]), done("Too soon."))
    model.script(writes(honest | {"tests/test_shop.py": FILES["tests/test_shop.py"]}), done("Now."))

    made = run("--mode", "fast", "--playbook", "project")

    assert (made.status, made.result["summary"]) == (0, "Now.")
    assert "The data is invented" in last_words(model.requests[3])
    assert "The tests do not pass" in last_words(model.requests[3])


def test_a_project_is_refused_on_a_remote_kernel(model, folder):
    manager = RunManager(LocalHost(folder, {}, headless=True))
    with pytest.raises(AgentError, match="local kernel"):
        manager.validate(RunRequest(prompt="A shop", playbook="project"), Origin(folder, remote=True))
