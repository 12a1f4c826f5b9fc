import base64
import io

import PIL.Image
import pytest

from hdsp_agent.kernel.describe import describe_outputs, has_figure, images_of, output_text
from tests.kernel.support import ignore


def shown(**data):
    return {
        "output_type": "display_data",
        "data": {k.replace("_", "/"): v for k, v in data.items()},
        "metadata": {},
    }


def png(width, height):
    buffer = io.BytesIO()
    PIL.Image.new("RGBA", (width, height)).save(buffer, "PNG")
    return shown(image_png=base64.b64encode(buffer.getvalue()).decode(), text_plain="<Figure with 1 Axes>")


def test_text_is_read_from_markdown_html_and_lists_of_lines():
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["\x1b[31mred\x1b[0m\n", "plain\n"]},
        shown(text_markdown="**bold**", text_plain="<IPython.core.display.Markdown object>"),
        shown(text_html="<style>p {}</style><p>a &amp; b</p>"),
    ]
    assert output_text(outputs) == "red\nplain\n**bold**\na & b"


def test_charts_are_figures_but_tables_and_empty_canvases_are_not():
    assert has_figure([png(2, 2)])
    assert has_figure([shown(**{"application_vnd.plotly.v1+json": {}})])
    assert not has_figure(
        [shown(text_html="<table/>"), shown(text_plain="<Figure size 640x480 with 0 Axes>")]
    )


def test_the_last_images_are_scaled_down_onto_white_and_broken_ones_skipped():
    images = images_of([png(5, 5), png(3000, 1500), shown(image_png="broken"), png(10, 10)])
    pictures = [PIL.Image.open(io.BytesIO(base64.b64decode(image.base64))) for image in images]
    assert [picture.size for picture in pictures] == [(1024, 512), (10, 10)]
    assert pictures[1].getpixel((0, 0)) == (255, 255, 255)


def test_a_description_holds_no_base64():
    outputs = [png(50, 50), shown(text_plain="'data:image/png;base64,iVBORw0KGgo='")]
    assert describe_outputs(outputs, share_values=True) == "[figure]\n'data:image/png;base64,[encoded data]'"


async def test_a_traceback_keeps_the_users_lines_and_survives_a_flood(client):
    code = "import json\nprint('some text ' * 9999)\ndef load():\n    return json.loads('{')\nload()"
    text = describe_outputs((await client.run(code, ignore)).outputs, share_values=True, limit=800)
    assert len(text) <= 800
    assert "    return json.loads('{')\nJSONDecodeError: Expecting" in text
    assert "\x1b" not in text
    assert "decoder.py" not in text


@pytest.mark.parametrize(
    "failure",
    ["int(value)", "eval(value + ' +* 1')", "raise ValueError(f'\\nCell In[1], line 1\\n----> 1 {value}')"],
)
async def test_no_value_gets_through_when_values_are_not_shared(client, failure):
    code = f"value = 'MAR' + 'KED'\nprint(value)\ndisplay(value)\n{failure}"
    text = describe_outputs((await client.run(code, ignore)).outputs, share_values=False)
    assert "MARKED" not in text
    assert "[stdout: 1 line, withheld]" in text
    assert f"Error at line 4: {failure}" in text
