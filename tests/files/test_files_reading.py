import os
import re
import tracemalloc

import pytest

from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.base import AgentError


@pytest.fixture
def root(tmp_path):
    (tmp_path / "outside.txt").write_text("needle outside")
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def fill(root, files, **options):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Workspace(root, **options)


def error_of(function, *arguments):
    with pytest.raises(AgentError) as caught:
        function(*arguments)
    return caught.value


@pytest.mark.parametrize(
    "path", ["../outside.txt", "{parent}/outside.txt", "link", "up/outside.txt", "../root2/a", "loop/../link"]
)
def test_no_tool_leaves_the_workspace(root, path):
    (root / "link").symlink_to(root.parent / "outside.txt")
    (root / "up").symlink_to(root.parent)
    (root / "loop").symlink_to("loop")
    workspace, path = Workspace(root), path.format(parent=root.parent)
    for tool in (workspace.read, workspace.list_directory, workspace.digest):
        assert error_of(tool, path).code == "outside_workspace"
    assert error_of(workspace.prepare_write, path, "a").code == "outside_workspace"
    assert error_of(workspace.search, "a", path).code == "outside_workspace"
    assert workspace.search("needle") == "No matches."


def test_paths_start_from_the_notebooks_folder(root):
    workspace = fill(root, {"data/a.csv": "a", "work/b.py": "b"}, cwd=root / "work")
    assert workspace.read("../data/a.csv").text == workspace.read(str(root / "data/a.csv")).text == "a"
    assert workspace.relative(root / "data/a.csv") == "../data/a.csv"
    assert workspace.search("a", "..") == "../data/a.csv:1: a"


def test_hidden_files_follow_the_servers_rule(root):
    workspace = fill(root, {".config/a.txt": "needle"})
    (root / "link").symlink_to(".config/a.txt")
    assert {error_of(workspace.read, path).code for path in (".config/a.txt", "link")} == {"hidden_path"}
    assert workspace.search("needle") == "No matches."
    assert ".config" not in workspace.list_directory()
    assert Workspace(root, allow_hidden=True).read(".config/a.txt").text == "needle"
    assert Workspace(root / ".config").read("a.txt").text == "needle"


@pytest.mark.parametrize(
    "name", [".env", ".env.local", "prod.env", "id_rsa", "tls/server.KEY", "credentials.json", ".aws/config"]
)
def test_a_secret_is_read_only_when_allowed(root, name):
    workspace = fill(root, {name: "needle"}, allow_hidden=True)
    (root / "notes.txt").symlink_to(name)
    assert {error_of(workspace.read, path).code for path in (name, "notes.txt")} == {"secret_file"}
    assert workspace.search("needle") == workspace.search("needle", name) == "No matches."
    assert workspace.read(name, allow_secret=True).text == "needle"


@pytest.mark.parametrize("name", [".env.example", "id_rsa.pub", "secrets.py", "keys.csv", "environment.yml"])
def test_ordinary_files_are_no_secrets(root, name):
    assert not Workspace(root).is_secret(name)


def test_nested_ignore_files_are_honoured(root):
    files = dict.fromkeys(
        ["a.log", "build/x.py", "sub/keep.log", "sub/b.log", "sub/own.txt", "own.txt"], "needle"
    )
    workspace = fill(
        root, files | {".gitignore": "*.log\nbuild/\n!\n[z-a]\n", "sub/.gitignore": "!keep.log\n/own.txt"}
    )
    assert workspace.search("needle", show_text=False) == "own.txt:1\nsub/keep.log:1"
    assert workspace.list_directory("sub") == "keep.log (6 B)\n[2 items left out by .gitignore.]"
    assert workspace.list_directory("build") == "x.py (6 B)"


def test_listings_and_searches_are_bounded(root):
    workspace = fill(root, {f"file_{number:04}.txt": "needle\n" * 50 for number in range(600)})
    for text in (workspace.list_directory(), workspace.search("needle")):
        assert len(text) < 6500
        assert "more" in text.splitlines()[-1]


def test_a_search_shows_the_part_of_a_long_line_that_matched(root):
    found = fill(root, {"a.js": "x" * 50_000 + "needle" + "y" * 50_000}).search("needle")
    assert "xneedley" in found
    assert len(found) < 300


@pytest.mark.parametrize("pattern", ["(", "", "(a|aa)+$", "((a{999}){999}){999}"])
def test_a_bad_or_endless_pattern_is_an_error(root, pattern):
    assert error_of(fill(root, {"a.txt": "a" * 80 + "!"}).search, pattern).code == "bad_pattern"


def test_the_pages_add_up_to_the_file(root):
    lines = [f"line {number}" for number in range(3000)]
    workspace = fill(root, {"a.txt": "\n".join(lines)})
    seen, start = [], 1
    while start:
        text = workspace.read("a.txt", start).text
        *page, note = text.split("\n")
        assert len(text) < 6200
        seen += page
        start = (found := re.search(r"start_line=(\d+)", note)) and int(found[1])
    assert seen == lines
    assert "3,000 lines" in error_of(workspace.read, "a.txt", 3001).message


def test_a_giant_line_is_read_in_bounded_memory(root):
    with (root / "a.txt").open("w") as file:
        file.writelines(["x" * 1_000_000] * 100 + ["\nneedle\n"])
    workspace = Workspace(root)
    tracemalloc.start()
    try:
        pages = [workspace.read("a.txt", line).text for line in (1, 2)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        (root / "a.txt").unlink()
    assert "99,994,000 more characters" in pages[0]
    assert pages[1].startswith("needle")
    assert peak < 20_000_000


def test_files_that_are_not_text_are_named_for_what_they_are(root):
    workspace = fill(root, {"a.bin": "needle\0\1\2", "a.ipynb": "{}", "empty.txt": ""})
    os.mkfifo(root / "pipe")
    assert "binary file" in workspace.read("a.bin").text
    assert "empty" in workspace.read("empty.txt").text
    assert "read_notebook" in error_of(workspace.read, "a.ipynb").hint
    assert [error_of(workspace.read, path).code for path in ("pipe", ".", "gone", "a\0")] == [
        "not_a_file",
        "not_a_file",
        "not_found",
        "bad_path",
    ]
    assert workspace.search("needle") == "No matches."
    assert workspace.digest("gone") is None


def test_a_notebook_is_searched_without_its_outputs(root):
    notebook = '{"cells": [{"source": ["a\\n", "needle = 1"], "outputs": [{"text": "needle in a row"}]}]}'
    assert fill(root, {"a.ipynb": notebook, "b.ipynb": "needle, damaged"}).search("needle") == (
        "a.ipynb:cell 1:2: needle = 1"
    )


def test_a_size_that_rounds_up_takes_the_next_unit(root):
    workspace = fill(root, {"a": "x" * 999, "b": "x" * 999_600})
    assert workspace.list_directory().splitlines() == ["a (999 B)", "b (1 MB)"]
