"""Moves what a release stored, in `tests/fixtures/release-*`, to a test's own folders."""

import hashlib
import json
import os
import shutil
from pathlib import Path

# What stands in the fixtures for the folder and the model server that they were made with.
WORKSPACE, MODEL_URL = "/workspace", "http://model.invalid"


def move_conversations(home):
    """A conversation's file is named by a hash of its notebook's path."""
    for file in list((home / "conversations").glob("*.json")):
        notebook = json.loads(file.read_bytes())["notebook"]
        file.rename(file.with_stem(hashlib.sha256(notebook.encode()).hexdigest()[:24]))


def restore(fixture, workspace, home, model_url):
    shutil.copytree(fixture / "workspace", workspace, dirs_exist_ok=True)
    shutil.copytree(fixture / "hdsp-agent", home, dirs_exist_ok=True)
    escaped = json.dumps(Path(workspace).as_posix()).strip('"')
    for file in home.rglob("*.json*"):
        text = file.read_bytes().replace(WORKSPACE.encode(), escaped.encode())
        file.write_bytes(text.replace(MODEL_URL.encode(), model_url.encode()))
    move_conversations(home)
    _restore_times(workspace, home)


def events_in(log):
    return [json.loads(line) for line in log.read_bytes().splitlines()[1:]]


def _restore_times(workspace, home):
    """A plan notes the time of each file that it names, and git keeps none."""
    for log in sorted((home / "runs").glob("*.jsonl")):
        for event in events_in(log):
            for name, stamp in event["files"].items() if event["type"] == "plan_proposed" else []:
                os.utime(workspace / name, ns=(0, int(stamp.partition(":")[2])))
