"""Print the JSON Schema from which the labextension's TypeScript types are made."""

import json

from pydantic import BaseModel

from hdsp_agent.protocol import commands, tabs


class Protocol(BaseModel):
    from_tab: tabs.FromTab
    to_tab: tabs.ToTab
    request: commands.RunRequest
    click: tabs.Click
    status: tabs.ServerStatus
    model_choice: tabs.ModelChoice
    mention: tabs.Mention


def without_field_titles(schema):
    """A title on a field would become a type alias of its own."""
    for model in [schema, *schema["$defs"].values()]:
        for field in model.get("properties", {}).values():
            field.pop("title", None)
    return schema


if __name__ == "__main__":
    print(json.dumps(without_field_titles(Protocol.model_json_schema(mode="serialization"))))
