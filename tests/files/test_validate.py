import pytest

from hdsp_agent.files.validate import describe_warning, validate_files
from hdsp_agent.files.workspace import Workspace
from hdsp_agent.protocol.evidence import FileChange


async def validate(root, files, paths=None, before=None):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    before = before or {}
    changes = [
        FileChange(path=path, kind="modified" if path in before else "created") for path in paths or files
    ]
    changes += [FileChange(path=path, kind="deleted") for path in before.keys() - files.keys()]
    return await validate_files(Workspace(root), changes, lambda change: before.get(change.path))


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
async def test_a_written_file_must_parse_unless_it_did_not_before(tmp_path, name, sound, broken):
    [result] = await validate(tmp_path, {name: sound})
    assert (result.label, result.passed) == (f"{name} parses", True)
    [result] = await validate(tmp_path, {name: broken})
    assert not result.passed
    assert "line 2" in result.detail

    for before in ({name: sound.encode()}, {name: b"\n"}, {f"other-{name}": b"("}):
        [result] = await validate(tmp_path, {name: broken}, before=before)
        assert (result.label, result.passed) == (f"{name} parses", False)

    warning = f"{name} did not parse before, and still does not parse"
    for before in ({name: f"{broken}\n(".encode()}, {f"moved-{name}": broken.encode()}):
        [result] = await validate(tmp_path, {name: broken}, before=before)
        assert describe_warning(result, share_values=True) == f"{warning}: {result.detail}"
        assert describe_warning(result, share_values=False) == f"{warning}."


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
