"""Converts a cell's outputs to text and images, for checks and for the model."""

import base64
import io
import re
from typing import Any

from hdsp_agent.protocol.evidence import Output
from hdsp_agent.protocol.messages import Image
from hdsp_agent.protocol.text import clip, count

MAX_IMAGE_SIDE = 1024
PREVIEW_SIDE, PREVIEW_COLOURS = 640, 128
BITMAP_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
CHART_TYPES = ("image/", "application/vnd.plotly", "application/vnd.vega", "application/vnd.holoviews_exec")
HTML_CHART = re.compile(r"Plotly\.newPlot|vegaEmbed|Bokeh\.embed|L\.map\(")
TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
BASE64 = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{200,}={0,2}")
BARE_REPR = re.compile(r"<[\w.]+ (?:object(?: at 0x\w+)?|at 0x\w+)>")
FRAME_HEADING = re.compile(r"\s*(Cell In ?\[|Input In ?\[|File )")
CELL_HEADING = re.compile(r"\s*(?:Cell|Input) In ?\[\d*\](?:, line |:)?(\d*)")
LIBRARY_FILE = re.compile(
    r"site-packages|dist-packages|[/\\]lib[/\\]python|\\Lib\\|\.p(?:yx|xi)|^\s*File <|hdsp_agent"
)
FAILING_LINE = re.compile(r"^-*> *(\d+) (.*)$", re.MULTILINE)


def output_text(outputs: list[Output]) -> str:
    """All the text that a reader of the cell sees, without colour codes."""
    texts = filter(None, map(_text, outputs))
    return "".join(text if text.endswith("\n") else text + "\n" for text in texts).removesuffix("\n")


def has_figure(outputs: list[Output]) -> bool:
    return any(map(_is_figure, outputs))


def describe_outputs(outputs: list[Output], *, share_values: bool, limit: int = 3000) -> str:
    """At most `limit` characters. Without `share_values`: kinds, sizes, and an error's name and line."""
    describe = _with_values if share_values else _without_values
    errors = "\n".join(describe(output) for output in outputs if output["output_type"] == "error")
    others = "\n".join(
        filter(None, (describe(output) for output in outputs if output["output_type"] != "error"))
    )
    errors = _fit(errors, limit - min(len(others) + 1, limit // 3))
    return "\n".join(filter(None, [_fit(others, limit - len(errors) - 1), errors]))


def readable_outputs(outputs: list[Output], limit: int) -> str:
    """For the user, who is shown the bitmaps beside it."""
    rest = (o for o in outputs if not any(kind in o.get("data", {}) for kind in BITMAP_TYPES))
    return describe_outputs(list(rest), share_values=True, limit=limit)


def previews_of(outputs: list[Output]) -> list[Image]:
    """The last bitmaps, small enough to be sent with every view. Blocks."""
    return images_of(outputs, is_preview=True)


def images_of(outputs: list[Output], limit: int = 2, *, is_preview: bool = False) -> list[Image]:
    """The last `limit` bitmaps, scaled down. Blocks."""
    images: list[Image] = []
    for output in reversed(outputs):
        data = output.get("data", {})
        kind = next((kind for kind in BITMAP_TYPES if kind in data), None)
        if kind and len(images) < limit and (image := _scaled(_joined(data[kind]), is_preview)):
            images.insert(0, image)
    return images


def _scaled(encoded: str, is_preview: bool) -> Image | None:
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(encoded))) as original:
            side = PREVIEW_SIDE if is_preview else MAX_IMAGE_SIDE
            original.thumbnail((side, side))
            picture = original.convert("RGBA")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return None
    # Black text on a transparent background is invisible to a model that fills it with black.
    page = PIL.Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    buffer = io.BytesIO()
    (page.quantize(PREVIEW_COLOURS, PIL.Image.Quantize.FASTOCTREE) if is_preview else page).save(
        buffer, "PNG"
    )
    return Image(media_type="image/png", base64=base64.b64encode(buffer.getvalue()).decode())


def _joined(text: Any) -> str:
    """A notebook file may store a text as a list of lines."""
    return "".join(map(str, text)) if isinstance(text, list) else str(text)


def _plain(text: Any) -> str:
    return TERMINAL_CODE.sub("", _joined(text))


def _fit(text: str, limit: int) -> str:
    room_for_notice = 50
    if len(text) > limit > 2 * room_for_notice:
        return clip(text, limit - room_for_notice)
    return text[: max(limit, 0)]


def _is_figure(output: Output) -> bool:
    data = output.get("data", {})
    if _joined(data.get("text/plain", "")).endswith("with 0 Axes>"):
        return False
    scripts = _joined(data.get("text/html", "")) + _joined(data.get("application/javascript", ""))
    return any(kind.startswith(CHART_TYPES) for kind in data) or bool(HTML_CHART.search(scripts))


def _text(output: Output) -> str:
    if output["output_type"] == "stream":
        return _plain(output.get("text", ""))
    if output["output_type"] == "error":
        return _plain(f"{output.get('ename', '')}: {output.get('evalue', '')}")
    data = output.get("data", {})
    text = _plain(data.get("text/plain", ""))
    if text and not BARE_REPR.fullmatch(text):
        return text
    for kind in ("text/markdown", "text/latex", "application/json"):
        if kind in data:
            return _joined(data[kind])
    return _html_text(_joined(data["text/html"])) if "text/html" in data else text


def _html_text(markup: str) -> str:
    from html.parser import HTMLParser

    pieces: list[str] = []

    class TextCollector(HTMLParser):
        def handle_data(self, data: str) -> None:
            if self.cdata_elem is None and data.strip():  # Not inside a script or a style.
                pieces.append(data.strip() + " ")

        def handle_endtag(self, tag: str) -> None:
            if tag in ("tr", "p", "div", "li"):
                pieces.append("\n")

    reader = TextCollector()
    reader.feed(markup)
    reader.close()
    return "".join(pieces).strip()


def _with_values(output: Output) -> str:
    if _is_figure(output):
        return "[figure]"
    text = _traceback(output) if output["output_type"] == "error" else _text(output).rstrip()
    return BASE64.sub("[encoded data]", text)


def _frames(output: Output) -> list[str]:
    entries = map(_plain, output.get("traceback", []))
    return [entry.strip("\n") for entry in entries if FRAME_HEADING.match(entry)]


def _traceback(output: Output) -> str:
    """The user's own frames, each cut down to its failing line, and then the error."""
    lines: list[str] = []
    for frame in _frames(output):
        heading = frame.partition("\n")[0].strip()
        if LIBRARY_FILE.search(heading):
            continue
        failing = FAILING_LINE.search(frame)
        entry = f"{heading}\n    {failing[2].strip()}" if failing else frame
        if entry not in lines:
            lines.append(entry)
    if lines and f"\n{output.get('ename')}:" in lines[-1]:  # A syntax error is one traceback entry.
        return "\n".join(lines)
    return "\n".join([*lines, _text(output)])


def _without_values(output: Output) -> str:
    if output["output_type"] == "error":
        return f"{output.get('ename', 'Error')}{_failing_line(output)} (message withheld)"
    if _is_figure(output):
        return "[figure, withheld]"
    kind = {"stream": output.get("name"), "execute_result": "result"}.get(output["output_type"], "display")
    return f"[{kind}: {count(len(_text(output).splitlines()), 'line')}, withheld]"


def _failing_line(output: Output) -> str:
    """From cells alone: the source that `eval` or a parser shows in a traceback may be data."""
    message = _plain(output.get("evalue", ""))
    for frame in reversed(_frames(output)):
        heading = CELL_HEADING.match(frame)
        if heading and frame not in message:
            failing = FAILING_LINE.search(frame)
            if failing:
                return f" at line {failing[1]}: {failing[2].strip()}"
            source = frame.split("\n")[1:2]
            return f" at line {heading[1]}: {''.join(source).strip()}"
    return ""
