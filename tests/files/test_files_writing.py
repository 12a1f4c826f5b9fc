import codecs
import os
import resource
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdsp_agent.files.atomic import write_atomically
from hdsp_agent.files.workspace import MAX_WRITE_BYTES, Workspace
from hdsp_agent.protocol.base import AgentError

RAISE_RATE = [{"search": "rate = 1", "replace": "rate = 2"}]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "a.py"
    path.write_bytes(b"rate = 1\n")
    return path


def code_of(function, *arguments, **options):
    with pytest.raises(AgentError) as caught:
        function(*arguments, **options)
    return caught.value.code


def test_nothing_is_written_before_the_commit(workspace, file):
    pending = workspace.prepare_edit("a.py", RAISE_RATE)
    assert file.read_text() == pending.before == "rate = 1\n"
    assert "-rate = 1\n+rate = 2\n" in pending.diff
    assert workspace.commit(pending) == workspace.digest("a.py") == workspace.read("a.py").digest
    assert file.read_text() == "rate = 2\n"


def test_a_crlf_file_stays_crlf(workspace, file):
    file.write_bytes(b"1\r\n2\r\n3\r\n4\r\n5\r\n")
    workspace.commit(workspace.prepare_edit("a.py", [{"search": "2\n3", "replace": "two\nthree"}]))
    assert file.read_bytes() == b"1\r\ntwo\r\nthree\r\n4\r\n5\r\n"
    workspace.commit(workspace.prepare_write("a.py", "1\nnew\n5\n"))
    assert file.read_bytes() == b"1\r\nnew\r\n5\r\n"


def test_an_edit_that_changes_nothing_is_a_no_op(workspace, file):
    inode = file.stat().st_ino
    pending = workspace.prepare_edit("a.py", [{"search": "rate = 1", "replace": "rate = 1"}])
    workspace.commit(pending)
    assert (pending.changed, pending.diff, file.stat().st_ino) == (False, "", inode)


@pytest.mark.parametrize(
    ("codec", "mark", "comment"),
    [
        ("cp1252", b"", "café, 5 €, Größe"),
        ("gbk", b"", "这是一个用于计算销售税率的配置文件"),
        ("cp932", b"", "これは税率を計算するための設定です"),
        ("cp949", b"", "이 파일은 세율을 계산하는 설정입니다"),
        ("cp1251", b"", "Это файл настроек для расчёта налога"),
        ("utf-8", codecs.BOM_UTF8, "café"),
        ("utf-16-le", codecs.BOM_UTF16_LE, "café"),
        ("utf-16-be", codecs.BOM_UTF16_BE, "café"),
        ("utf-16-le", b"", "café"),
        ("utf-32-le", codecs.BOM_UTF32_LE, "café"),
    ],
)
def test_a_file_keeps_its_encoding(workspace, file, codec, mark, comment):
    file.write_bytes(mark + f"# {comment}\r\nrate = 1\r\n".encode(codec))
    assert workspace.read("a.py").text == f"# {comment}\nrate = 1"
    workspace.commit(workspace.prepare_edit("a.py", RAISE_RATE))
    assert file.read_bytes() == mark + f"# {comment}\r\nrate = 2\r\n".encode(codec)


def test_an_accent_added_to_an_ascii_file_follows_its_declared_encoding(workspace, file):
    file.write_bytes(b"# -*- coding: latin-1 -*-\nrate = 1\n")
    workspace.commit(workspace.prepare_edit("a.py", [{"search": "rate", "replace": "é"}]))
    assert file.read_bytes() == b"# -*- coding: latin-1 -*-\n\xe9 = 1\n"


def test_a_rewrite_does_not_double_the_byte_order_mark(workspace, file):
    file.write_bytes(codecs.BOM_UTF8 + b"a\n")
    workspace.commit(workspace.prepare_write("a.py", "\ufeffb\n"))
    assert file.read_bytes() == codecs.BOM_UTF8 + b"b\n"


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.binary(max_size=30), st.binary(max_size=30))
def test_any_bytes_around_an_edit_survive_or_the_edit_is_refused(tmp_path_factory, head, tail):
    path = tmp_path_factory.mktemp("bytes") / "a.txt"
    path.write_bytes(head + b"\nrate = 1\n" + tail)
    workspace = Workspace(path.parent)
    try:
        workspace.commit(workspace.prepare_edit("a.txt", RAISE_RATE))
    except AgentError:
        assert path.read_bytes() == head + b"\nrate = 1\n" + tail
    else:
        assert path.read_bytes() == head + b"\nrate = 2\n" + tail


def test_text_that_the_encoding_cannot_hold_is_refused(workspace, file):
    file.write_bytes("# café\nrate = 1\n".encode("cp1252"))
    assert code_of(workspace.prepare_edit, "a.py", [{"search": "1", "replace": "'税'"}]) == "bad_encoding"
    assert code_of(workspace.prepare_write, "new.py", "\ud800") == "bad_encoding"


def test_a_failed_batch_writes_nothing(workspace, file):
    assert (
        code_of(workspace.prepare_edit, "a.py", [*RAISE_RATE, {"search": "no", "replace": ""}])
        == "edit_mismatch"
    )
    assert file.read_text() == "rate = 1\n"


def test_a_rewrite_that_elides_code_is_refused(workspace, file):
    lines = [f"value_{number} = {number}\n" for number in range(200)]
    file.write_text("".join(lines))
    with pytest.raises(AgentError, match="190 lines"):
        workspace.prepare_write("a.py", "".join(lines[:10]) + "# ... rest unchanged\n")


def test_a_file_that_changed_since_it_was_read_is_not_overwritten(workspace, file):
    digest = workspace.read("a.py").digest
    pending = workspace.prepare_edit("a.py", RAISE_RATE, read_digest=digest)
    file.write_text("rate = 1  # mine\n")
    assert code_of(workspace.commit, pending) == "stale_file"
    assert code_of(workspace.prepare_write, "a.py", "x", read_digest=digest) == "stale_file"
    assert code_of(workspace.prepare_edit, "a.py", RAISE_RATE, read_digest=digest) == "stale_file"
    assert file.read_text() == "rate = 1  # mine\n"


def test_a_file_that_appeared_meanwhile_is_not_overwritten(workspace, tmp_path):
    pending = workspace.prepare_write("new.py", "ours")
    (tmp_path / "new.py").write_text("theirs")
    assert code_of(workspace.commit, pending) == "stale_file"


def test_a_folder_that_became_a_link_out_is_not_followed(tmp_path):
    (tmp_path / "root").mkdir()
    workspace = Workspace(tmp_path / "root")
    pending = workspace.prepare_write("out/new.py", "a")
    (tmp_path / "root/out").symlink_to(tmp_path)
    assert code_of(workspace.commit, pending) == "outside_workspace"


def test_a_new_file_gets_its_folders(workspace, tmp_path):
    pending = workspace.prepare_write("src/deep/empty.py", "")
    assert (pending.before, pending.changed, os.listdir(tmp_path)) == (None, True, [])
    workspace.commit(pending)
    assert (tmp_path / "src/deep/empty.py").read_bytes() == b""


def test_the_mode_and_a_link_survive(workspace, file, tmp_path):
    file.chmod(0o751)
    (tmp_path / "link.py").symlink_to("a.py")
    workspace.commit(workspace.prepare_edit("link.py", RAISE_RATE))
    assert (tmp_path / "link.py").is_symlink()
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("rate = 2\n", 0o751)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.ipynb", "is_notebook"),
        (".git/hooks/pre-commit", "git_folder"),
        ("sub/.GIT/config", "git_folder"),
        ("large.txt", "too_large"),
        ("image.png", "binary_file"),
        ("locked.txt", "read_only"),
        (".", "not_a_file"),
    ],
)
def test_files_that_must_not_be_written_are_refused(tmp_path, name, code):
    (tmp_path / "large.txt").write_bytes(b"a" * (MAX_WRITE_BYTES + 1))
    (tmp_path / "image.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0")
    (tmp_path / "locked.txt").touch(0o444)
    workspace = Workspace(tmp_path, allow_hidden=True)
    assert code_of(workspace.prepare_write, name, "a") == code
    assert code_of(workspace.prepare_edit, name, RAISE_RATE) == code


@pytest.mark.parametrize("name", ["x" * 300, "a.py/inner.py"], ids=["too long", "under a file"])
def test_a_path_that_cannot_exist_is_refused_before_anyone_approves_it(workspace, file, name):
    assert code_of(workspace.prepare_write, name, "a") == "cannot_write"


def test_content_over_the_limit_and_edits_of_no_file_are_refused(workspace):
    assert code_of(workspace.prepare_write, "a.txt", "é" * MAX_WRITE_BYTES) == "too_large"
    assert code_of(workspace.prepare_edit, "a.txt", RAISE_RATE) == "not_found"


def test_a_write_that_runs_out_of_room_loses_nothing(workspace, file, tmp_path):
    pending = workspace.prepare_write("a.py", "a" * 500_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, limits[1]))
    try:
        code = code_of(workspace.commit, pending)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, file.read_text(), os.listdir(tmp_path)) == ("cannot_write", "rate = 1\n", ["a.py"])


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_loses_nothing(workspace, file, tmp_path):
    pending = workspace.prepare_edit("a.py", RAISE_RATE)
    tmp_path.chmod(0o555)
    assert (code_of(workspace.commit, pending), file.read_text()) == ("cannot_write", "rate = 1\n")


def test_a_reader_that_has_the_file_open_sees_the_old_bytes_whole(file):
    with file.open("rb") as reader:
        write_atomically(file, b"new", mode=0o600)
        assert reader.read() == b"rate = 1\n"
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o600)
