"""`replay`: a finished run as a tested pipeline."""

from argparse import Namespace
from pathlib import Path

from hdsp_agent.hosts.cli.commands.run import exit_status, start
from hdsp_agent.plans import plan_from_markdown, plan_to_markdown
from hdsp_agent.protocol.text import one_line
from hdsp_agent.runs.log import RUN_ID
from hdsp_agent.runs.manager import Origin
from hdsp_agent.runs.parameters import typed, with_parameters
from hdsp_agent.runs.replay import from_plan, from_run
from hdsp_agent.runs.requests import read_plan, request_from


def replay(arguments: Namespace) -> int:
    source, cwd = arguments.source, Path.cwd().resolve()
    if RUN_ID.fullmatch(source):
        found = from_run(source, cwd)
    else:
        found = from_plan(plan_from_markdown(read_plan(source)), cwd, heal=arguments.heal)
    parameters = {name: typed(text) for name, text in arguments.parameter} | dict(arguments.raw_parameter)
    request = request_from(
        prompt=f"Replay {source}: {one_line(found.plan.goal, 1000)}",
        mode="plan",
        notebook=arguments.notebook or "",
        plan_markdown=plan_to_markdown(with_parameters(found.plan, parameters)),
    )
    origin = Origin(
        cwd,
        approve=True,
        replay=True,
        heal=arguments.heal,
        may_overwrite=found.may_overwrite,
        kernel_name=found.kernel_name,
    )
    return exit_status(start(arguments, request, origin))
