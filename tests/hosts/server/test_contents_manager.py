"""Notebooks that live in a database or a bucket, and not on the server's disk."""

import copy
from datetime import UTC, datetime

import pytest
from jupyter_server.services.contents.checkpoints import Checkpoints
from jupyter_server.services.contents.manager import ContentsManager

from tests.hosts.server.client import statuses
from tests.support.agent import done, plan, step


class InMemory(ContentsManager):
    checkpoints_class = Checkpoints

    def __init__(self, **options):
        super().__init__(**options)
        self.notebooks = {}

    def dir_exists(self, path):
        return path.strip("/") in ("", "bucket")

    def file_exists(self, path=""):
        return path.strip("/") in self.notebooks

    def is_hidden(self, path):
        return False

    def get(self, path, content=True, **_):
        path, now = path.strip("/"), datetime.now(UTC)
        model = {"name": path, "path": path, "type": "notebook", "created": now, "last_modified": now}
        return model | {
            "writable": True,
            "mimetype": None,
            "format": "json",
            "content": copy.deepcopy(self.notebooks[path]),
        }

    def save(self, model, path):
        self.notebooks[path.strip("/")] = copy.deepcopy(model["content"])


@pytest.fixture
def server_settings():
    return {"ServerApp": {"contents_manager_class": InMemory}}


async def test_notebooks_are_read_and_written_through_the_contents_manager(client, model, root):
    (root / "n.txt").write_text("2")
    made = {"kind": "file_created", "path": "out.txt"}
    steps = [step("a", "x = 1"), step("b", command="cp n.txt out.txt", checks=[made])]
    model.script(plan(*steps), done())
    view = await client.approve(await client.ask(notebook="bucket/a.ipynb"))
    await client.all_events(view["run_id"])

    assert statuses(view) == ["unverified", "verified"]
    assert await client.sources("bucket/a.ipynb") == ["x = 1"]
    assert not list(root.rglob("*.ipynb"))
    await client.press(view, "Undo")
    assert await client.sources("bucket/a.ipynb") == []
