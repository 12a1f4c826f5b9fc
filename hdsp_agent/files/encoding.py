"""Turns the bytes of a user's file into text, and back. Every text file that we read is decoded here."""

import io
import re
from importlib.resources.abc import Traversable
from itertools import islice
from typing import IO

SAMPLE_BYTES = 200_000
_SCANNED_BYTES = 128_000_000
_START_BYTES = 64
_BLOCK = 1 << 16
# In fours, which keeps UTF-16 and UTF-32 aligned.
_INSIDE_ASCII_RUN = re.compile(rb"(?<=[\t-~]{4})(?:[\t-~]{4})+(?=[\t-~]{4})")

# chardet knows about 90 encodings. On short files, rare ones would win by chance.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "cp932", "cp949", "big5hkscs", "euc_jp"),
    *("iso8859-1", "iso8859-2", "koi8-r", "cp866", "mac-roman", "cp850"),
)
# Not chardet's `prefer_superset`, which takes ASCII for cp1252.
_SUPERSETS = {"ascii": "utf-8", "iso8859-1": "cp1252"}


def detect_encoding(stream: IO[bytes]) -> str:
    """The name of a Python codec. ASCII, and bytes that are not text, count as UTF-8."""
    import chardet

    found = chardet.detect(
        _sample(stream), max_bytes=SAMPLE_BYTES, include_encodings=_CANDIDATES, compat_names=False
    )
    encoding = found["encoding"] or "ascii"
    return _SUPERSETS.get(encoding, encoding)


def _sample(stream: IO[bytes]) -> bytes:
    """The start, and the words with accents: they may be far down, and English would outweigh them."""
    sample = stream.read(_START_BYTES)
    for block in islice(iter(lambda: stream.read(_BLOCK), b""), _SCANNED_BYTES // _BLOCK):
        if len(sample) > SAMPLE_BYTES:
            break
        if not block.isascii():
            sample += _INSIDE_ASCII_RUN.sub(b"", block)
    return sample


def is_binary(text: str) -> bool:
    """Git's rule. chardet's own verdict would include logs with colour codes."""
    return "\0" in text


def decode(data: bytes) -> str:
    """Without a byte order mark. Undecodable bytes become U+FFFD."""
    return data.decode(detect_encoding(io.BytesIO(data)), errors="replace")


def encode_like(original: bytes, encoding: str, text: str) -> bytes:
    """`text` in the encoding of `original`, with its byte order mark."""
    # The codecs "utf-16" and "utf-32" would write this machine's byte order.
    for codec in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        if encoding.startswith(codec[:6]) and original.startswith(mark := "\ufeff".encode(codec)):
            return mark + text.removeprefix("\ufeff").encode(codec)
    return text.encode(encoding)


def open_text(path: Traversable) -> io.TextIOWrapper:
    """The file as text, with LF line ends and no byte order mark. Undecodable bytes become U+FFFD."""
    with path.open("rb") as file:
        encoding = detect_encoding(file)
    return io.TextIOWrapper(path.open("rb"), encoding, errors="replace")


def read_text(path: Traversable, limit: int | None = None) -> str:
    """The first `limit` characters of `open_text(path)`, or all of them. Blocks, and may raise OSError."""
    with open_text(path) as file:
        return file.read(limit)
