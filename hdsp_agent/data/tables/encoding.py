"""Finds a text file's encoding. Anything but a Unicode encoding is a guess, and is reported as one."""

import codecs
import re
from typing import IO

from hdsp_agent.data.tables.profile import Note

BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
CHUNK = 1 << 20
EVIDENCE_SIZE = 20_000
NON_ASCII_WORD = re.compile(rb"[@-~]{0,20}[\x80-\xff][@-~\x80-\xff]*")

WESTERN = ["àâæçéèêëîïôœùûü", "äöüßé", "áéíñóúüç", "áàâãçéêíóôõú", "àèéìòù", "åäöéü", "æøåé"]
CENTRAL = ["ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "áéíóöőúüű", "ăâîşţ", "čćđšž"]
# In order of how common they are, which settles ties.
LATIN = {
    "cp1252": WESTERN,
    "cp1250": CENTRAL,
    "cp1254": ["çğıİöşüâî"],
    "latin_1": ["áðéíóúýþæö"],
    "iso8859_2": CENTRAL,
    "cp1257": ["ąčęėįšųūž", "āčēģīķļņšūž"],
    "mac_roman": WESTERN,
    "cp850": WESTERN,
}
OTHER_SCRIPTS = [
    *("cp1251", "gb18030", "cp932", "cp949", "cp950", "euc_jp"),
    *("cp1253", "cp1255", "cp1256", "cp874", "koi8_r", "cp866"),
]
SYMBOLS = "€£¥°²³µ§©®™±×·½¼¾ºª«»¿¡–—‘’“”„…•´\xa0"


def detect_encoding(stream: IO[bytes], limit: int) -> tuple[str, list[Note]]:
    chunk = stream.read(CHUNK)
    if wide := _wide_encoding(chunk):
        return wide, []
    utf8 = "utf-8-sig" if chunk.startswith(codecs.BOM_UTF8) else "utf-8"
    seen: set[int] = set()
    words: dict[bytes, None] = {}
    valid = invalid = 0
    while chunk and limit > 0:
        chunk += stream.readline(CHUNK)
        limit -= len(chunk)
        if not chunk.isascii():
            text = codecs.getincrementaldecoder("utf-8")("replace").decode(chunk)
            bad = text.count("\ufffd") - chunk.count("\ufffd".encode())
            invalid += bad
            valid += len(text) - len(text.encode("ascii", "ignore")) - bad
            if bad:
                seen.update(chunk)
                if len(words) < EVIDENCE_SIZE:
                    words.update(dict.fromkeys(NON_ASCII_WORD.findall(chunk)))
        chunk = stream.read(CHUNK)
    if not invalid:
        return utf8, []
    if valid > 2 * invalid or utf8 == "utf-8-sig":
        return utf8, [Note(f"The file is UTF-8 but for {invalid:,} damaged characters, which become U+FFFD.")]
    encoding = _guess(b" ".join(list(words)[:2000]), bytes(seen))
    text = f"The file is not UTF-8, and its encoding is a guess: {encoding}. Check that text reads correctly."
    return encoding, [Note(text)]


def _wide_encoding(start: bytes) -> str | None:
    for bom, encoding in BOMS.items():
        if start.startswith(bom):
            return encoding
    even, odd = start[0:2000:2].count(0), start[1:2000:2].count(0)
    if max(even, odd) > len(start[:2000]) / 5 and min(even, odd) < max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _guess(words: bytes, every_byte: bytes) -> str:
    # A table has too few accented letters for a statistical detector, which mistakes one Latin code page
    # for another. Asking whether they all belong to one language works better.
    scores = {
        encoding: _latin_score(words.decode(encoding), alphabets)
        for encoding, alphabets in LATIN.items()
        if "\ufffd" not in every_byte.decode(encoding, "replace")
    }
    best = max(scores, key=lambda encoding: scores[encoding])
    if scores[best] >= 0.75:
        return best

    from charset_normalizer import from_bytes

    match = from_bytes(words, cp_isolation=OTHER_SCRIPTS).best()
    return match.encoding if match else best


def _latin_score(text: str, alphabets: list[str]) -> float:
    """How much of the non-ASCII text could be words of these languages, best if of one of them."""
    total = len(text) - len(text.encode("ascii", "ignore"))
    # Long runs, a capital inside a word and a symbol inside a word are what a wrong code page leaves.
    text = re.sub(r"[^\x00-\x7f]{4,}|(?<=[a-z])[À-Þ]|(?<=[^\W\d])[^\w\x00-\x7f’´–—\xa0](?=[^\W\d])", "", text)
    symbols = sum(map(text.count, SYMBOLS))

    def share(letters: str) -> float:
        return (symbols + sum(map(text.count, set(letters + letters.upper()) - {"S", "I"}))) / total

    return 0.8 * share("".join(alphabets)) + 0.2 * max(map(share, alphabets))
