import pytest

from hdsp_agent.files.encoding import SAMPLE_BYTES, read_text


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1250"])
@pytest.mark.parametrize("plain_lines", [0, 30_000])
def test_text_is_read_in_any_encoding_wherever_its_first_accent_is(tmp_path, codec, plain_lines):
    text = "plain line\n" * plain_lines + "Zażółć gęślą jaźń w Łodzi.\n"
    (tmp_path / "a").write_text(text, codec, newline="\r\n")
    assert read_text(tmp_path / "a") == text
    assert read_text(tmp_path / "a", 4) == text[:4]


@pytest.mark.parametrize("codec", ["utf-8", "cp932"])
@pytest.mark.parametrize("shift", range(3))
def test_a_sample_that_ends_inside_a_character_changes_nothing(tmp_path, codec, shift):
    text = "a" * shift + "これは税率の設定です" * (SAMPLE_BYTES // 10)
    (tmp_path / "a").write_text(text, codec)
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    "text", ["", "é", "\x1b[31mé\x1b[0m", "+ZeVnLIqe- ~{ab~}", "ID3,é", "# coding: cp1251\né"]
)
def test_utf8_that_resembles_something_else_stays_utf8(tmp_path, text):
    (tmp_path / "a").write_text(text, "utf-8")
    assert read_text(tmp_path / "a") == text
