from pathlib import Path

from scripts.generate_types import schema


def test_the_typescript_types_match_the_protocol():
    generated = Path(__file__).parents[1] / "labextension/src/protocol.gen.ts"
    assert schema()["description"] in generated.read_text(), "Run `npm run types` in labextension/"
