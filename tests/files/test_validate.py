import pytest

from hdsp_agent.files.validate import validate_files
from hdsp_agent.files.workspace import Workspace


async def validate(root, files, paths=None):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return await validate_files(Workspace(root), paths or list(files))


@pytest.mark.parametrize(
    ("name", "sound", "broken"),
    [
        ("a.py", "raise SystemExit('\\d')", "x = 1\nreturn x"),
        ("a.json", '\ufeff{"a": 1}', '{\n"a": 1,}'),
        ("lines.json", '{"a": 1}\n{"a": 2}\n', '{"a": 1}\n{"a"'),
        ("a.toml", "a = 1", "a = 1\na = 2\n"),
        ("a.yml", "a: !Ref b\n---\nc: 1", "a: 1\nb: *absent"),
    ],
)
async def test_a_written_file_must_parse(tmp_path, name, sound, broken):
    [result] = await validate(tmp_path, {name: sound})
    assert (result.label, result.passed) == (f"{name} parses", True)
    [result] = await validate(tmp_path, {name: broken})
    assert not result.passed
    assert "line 2" in result.detail


async def test_other_files_are_passed_over(tmp_path):
    (tmp_path / "outside.py").write_text("(")
    files = {"a.csv": "(", "tsconfig.json": "// comment\n{}"}
    assert await validate(tmp_path / "work", files, [*files, "gone.py", "../outside.py"]) == []


async def test_the_workspaces_ruff_reports_on_the_named_files_and_fixes_nothing(tmp_path):
    settings = "[tool.ruff]\nfix = true\nlint.select = ['F']"
    files = {
        "pyproject.toml": settings,
        "-a b.py": "import os\n",
        "src/clean.py": "",
        "other.py": "import re\n",
    }
    _, lint = await validate(tmp_path, files, ["-a b.py"])
    assert not lint.passed
    assert "-a b.py:1:8: F401" in lint.detail
    assert "other.py" not in lint.detail
    assert (tmp_path / "-a b.py").read_text() == "import os\n"
    assert not (tmp_path / ".ruff_cache").exists()
    _, lint = await validate(tmp_path, {}, ["src/clean.py"])
    assert (lint.label, lint.passed) == ("ruff accepts src/clean.py", True)


async def test_a_linter_that_is_not_both_configured_and_installed_does_not_run(tmp_path):
    files = {"pyproject.toml": "", "a.py": "import os", "eslint.config.js": "", "a.js": "("}
    assert [result.label for result in await validate(tmp_path, files, ["a.py", "a.js"])] == ["a.py parses"]


@pytest.mark.parametrize(
    ("settings", "program", "file"),
    [("setup.cfg", ".venv/bin/flake8", "a.py"), ("eslint.config.js", "node_modules/.bin/eslint", "a.ts")],
)
async def test_the_workspaces_own_copy_of_a_linter_is_the_one_that_runs(tmp_path, settings, program, file):
    files = {settings: "[flake8]", program: '#!/bin/sh\necho "got $*"; exit 1', f"src/{file}": ""}
    *_, lint = await validate(tmp_path, files, [f"src/{file}"])
    assert (lint.passed, lint.detail) == (False, f"got -- src/{file}")
