"""Finds the later actions that use what some actions made, by reading their code."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath

from hdsp_agent.analysis import read_code
from hdsp_agent.analysis.mutations import find_mutations
from hdsp_agent.state.progress import ActionRecord

_PATH_VARIABLE = re.compile(r"\b(?:to_|write_|save)\w*\(\s*(\w+)\s*[,)]|\bopen\(\s*(\w+)\s*,")


@dataclass
class Products:
    """The variables and files that would change if the added actions were undone. Its methods block."""

    imported: set[str]
    """The modules that the cells above import too."""
    names: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)

    def add(self, action: ActionRecord) -> None:
        code = action.start.code
        self.names |= _assigned(action) - self.imported
        if action.start.cell_id:
            self.names |= find_mutations(code, self.imported, {}).changes
        if action.file_changes:
            self.names |= {*map("".join, _PATH_VARIABLE.findall(code))} & read_code(code).uses
        self.names |= {change.name for change in action.end.data_changes} if action.end else set()
        self.files |= {change.path for change in action.undoable_changes if change.kind != "deleted"}

    def forget_reassigned(self, action: ActionRecord) -> None:
        """After an unrelated action has assigned a name, what reads it depends on that action instead."""
        self.names -= _assigned(action)

    def used_by(self, action: ActionRecord) -> list[str]:
        code, changed = action.start.code, {change.path for change in action.file_changes}
        names = read_code(code).uses & self.names if action.start.cell_id else set()
        files = [
            path
            for path in self.files
            if path in changed or re.search(rf"(?<![\w.-]){re.escape(PurePath(path).name)}(?![\w.-])", code)
        ]
        return sorted([*names, *files])


def _assigned(action: ActionRecord) -> set[str]:
    return read_code(action.start.code).defines if action.start.cell_id else set()
