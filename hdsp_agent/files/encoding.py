"""Read a file's bytes as text in such a way that writing the text back gives the same bytes."""

import codecs
import re
from dataclasses import dataclass

SAMPLE_BYTES = 64 * 1024

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_BINARY_SIGNATURES = (
    b"%PDF-",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"PK\x03\x04",
    b"\x1f\x8b",
    b"\x80\x04\x95",
    b"\x80\x05\x95",
)
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x19\x1c-\x1e]")
_DECLARED = re.compile(rb"\A(?:.*\n)?[ \t]*(?:#|<\?xml).*?coding[:=][ \t\"']*([-\w.]+)")
_CODE_PAGES = [
    "cp1252",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1255",
    "cp1256",
    "gbk",
    "cp932",
    "cp949",
    "cp950",
    "euc_jp",
]


@dataclass(frozen=True)
class Encoding:
    codec: str = "utf-8"
    mark: bytes = b""

    def decode(self, data: bytes) -> str:
        return data.removeprefix(self.mark).decode(self.codec)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def detect_encoding(data: bytes, *, complete: bool = True) -> Encoding | None:
    """None for a binary file. With `complete=False`, `data` is a file's start and may end mid-character."""
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return Encoding(codec, mark)
    sample = data[:SAMPLE_BYTES]
    if b"\0" in sample:
        return _unmarked_utf16(sample)
    if sample.startswith(_BINARY_SIGNATURES) or len(_CONTROL.findall(sample)) > 2 + len(sample) // 20:
        return None
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, final=complete)
    except UnicodeDecodeError:
        return Encoding(_code_page(data if complete else data[: data.rfind(b"\n") + 1] or data))
    declared = _declared(data)
    return Encoding(declared if declared and data.isascii() and _round_trips(data, declared) else "utf-8")


def _unmarked_utf16(sample: bytes) -> Encoding | None:
    for codec, high_bytes in (("utf-16-le", sample[1::2]), ("utf-16-be", sample[::2])):
        text = sample.decode(codec, errors="ignore")
        if high_bytes.count(0) > 0.6 * len(high_bytes) and text and "".join(text.split()).isprintable():
            return Encoding(codec)
    return None


def _declared(data: bytes) -> str | None:
    found = _DECLARED.match(data[:400])
    return found[1].decode() if found else None


def _code_page(data: bytes) -> str:
    """A guess, but one under which every byte survives."""
    from charset_normalizer import from_bytes

    telling = b"\n".join(line for line in data.split(b"\n") if not line.isascii())[:SAMPLE_BYTES]
    guesses = [_declared(data)]
    # Accents scattered among plain letters are too little for statistics, and most often Western.
    high = len(re.findall(rb"[\x80-\xff]", telling))
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}|(?:[\x81-\x9f][\x40-\xfc]){3,}", telling)))
    if in_runs < high / 2:
        guesses.append("cp1252")
    guesses += [match.encoding for match in from_bytes(telling, cp_isolation=_CODE_PAGES)]
    return next((codec for codec in [*guesses, "cp1252"] if codec and _round_trips(data, codec)), "latin-1")


def _round_trips(data: bytes, codec: str) -> bool:
    try:
        return data.decode(codec).encode(codec) == data and "a\\\n".encode(codec) == b"a\\\n"
    except (LookupError, ValueError):
        return False
