"""The built wheel is whole, and does the main job from outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.agent import done, plan, step

CHECKOUT = Path(__file__).parents[1]


def test_the_wheel_enables_everything_and_does_the_main_job(model, folder, tmp_path):
    site = tmp_path / "site"
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
    subprocess.run([*build, "--outdir", tmp_path, CHECKOUT], check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel]
    subprocess.run(install, check=True, capture_output=True)

    assert (site / "etc/jupyter/jupyter_server_config.d/hdsp_agent.json").is_file()
    assert list((site / "share/jupyter/labextensions/hdsp-agent/static").glob("remoteEntry.*.js"))
    model.script(plan(step("a", "x = 1", "x == 1")), done())
    script = (
        "import hdsp_agent as h; print(h.__file__); print(h.run('Do it', approve=True).model_dump_json())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(site)}, text=True
    )
    where, result = printed.splitlines()
    assert Path(where).is_relative_to(site)
    assert json.loads(result)["steps"][0]["status"] == "verified"
