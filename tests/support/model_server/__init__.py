"""A scripted model server that speaks three wire formats and refuses what their vendors refuse.

with ModelServer() as server:
    server.script(call("read_file", path="a.csv"), say("It has 3 rows.", thinking="Count them."))
    run_the_product(env=server.env("anthropic"))
    assert not server.violations
"""

from tests.support.model_server.replies import call, calls, events, fail, hang, raw_call, say
from tests.support.model_server.server import ModelServer

__all__ = ["ModelServer", "call", "calls", "events", "fail", "hang", "raw_call", "say"]
