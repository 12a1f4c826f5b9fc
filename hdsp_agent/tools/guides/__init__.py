"""The tool that gives a model a playbook. The playbooks are the Markdown files here."""

from importlib.resources import files
from typing import Literal, get_args

from pydantic import BaseModel

from hdsp_agent.protocol.base import AgentError
from hdsp_agent.tools.context import ToolContext
from hdsp_agent.tools.tool import Observation, Tool

Topic = Literal["explore", "train", "project", "feature", "bug", "app"]
TOPICS: tuple[Topic, ...] = get_args(Topic)


class ReadGuide(BaseModel):
    topic: Topic


def guide(topic: str) -> str:
    if topic not in TOPICS:
        raise AgentError("unknown_playbook", f"There is no playbook {topic}.", f"Use {', '.join(TOPICS)}.")
    return files(__name__).joinpath(f"{topic}.md").read_text(encoding="utf-8").strip()


async def read_guide(args: ReadGuide, context: ToolContext) -> Observation:
    return Observation(guide(args.topic), f"Read the {args.topic} playbook")


READ_GUIDE = Tool("read_guide", "Get the playbook for a larger task.", ReadGuide, "read", read_guide)
