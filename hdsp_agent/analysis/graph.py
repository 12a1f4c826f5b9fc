"""The cell graph: which cells each cell needs when a notebook runs from top to bottom."""

import ast
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from hdsp_agent.analysis.facts import read_code
from hdsp_agent.analysis.mutations import RANDOM_STATE, Mutations, find_mutations
from hdsp_agent.protocol.cells import Cell

FILE = "file:"


@dataclass(frozen=True)
class CellNode:
    """Variables go by their names, and files by `FILE` and their paths."""

    cell: Cell
    reads: set[str]
    defines: set[str]
    changes: set[str]
    """In place."""
    imports: set[str]
    """The part of `defines` that an import binds."""
    sources: dict[str, list[int]]
    """For each thing that it reads: the positions of the cell that defined it and those that changed it."""
    may_be_defined: bool
    """A cell above may have defined any name, as a star import does."""


class CellGraph:
    def __init__(self, code_cells: Sequence[Cell]) -> None:
        builder = _Builder()
        self.nodes = [builder.add(position, cell) for position, cell in enumerate(code_cells)]
        self._writers = builder.writers

    def dependents(self, changed: Iterable[int]) -> set[int]:
        """The cells that are stale once these have changed."""
        reached = set(changed)
        stale: set[int] = set()
        for position, node in enumerate(self.nodes):
            if not reached.isdisjoint(self._needs(node)):
                reached.add(position)
                stale.add(position)
        return stale

    def to_rerun(self, changed: Collection[int], replaced: "CellGraph | None" = None) -> list[int]:
        """What to run in a kernel that has run every cell, so that it ends as after a fresh run.

        Besides the stale cells, these rebuild any value that has moved on since a cell read it, so that
        no change in place is made twice, and then bring that value to its final state again.
        `replaced` is the graph of the same cells as they last ran: what their old code did is undone too.
        """
        wanted, old = set(changed), replaced or self
        for position in set(wanted):
            for name in old.nodes[position].defines | old.nodes[position].changes:
                if name not in self.nodes[position].defines:
                    wanted.update(self.writers(name))
        wanted |= old.dependents(changed)
        wanted |= self.dependents(wanted)
        pending = list(wanted)
        while pending:
            position = pending.pop()
            node, more = self.nodes[position], set()
            for name, sources in node.sources.items():
                has_moved_on = max(self.writers(name) + old.writers(name), default=-1) >= position
                if has_moved_on and not self._is_only_imported(name):
                    more.update(sources)
            for name in node.defines | node.changes:
                if not self._is_only_imported(name):
                    more.update(later for later in self._writers[name] if later > position)
            pending += more - wanted
            wanted |= more
        return sorted(wanted)

    def writers(self, name: str) -> list[int]:
        """The positions of all cells that define or change it."""
        return self._writers.get(name, [])

    def _is_only_imported(self, name: str) -> bool:
        return all(name in self.nodes[position].imports for position in self.writers(name))

    def _needs(self, node: CellNode) -> set[int]:
        """An import gives the same module each time, so its cell makes nothing stale."""
        return {
            p for name, sources in node.sources.items() for p in sources if name not in self.nodes[p].imports
        }


class _Builder:
    def __init__(self) -> None:
        self.writers: dict[str, list[int]] = {}
        self._sources: dict[str, list[int]] = {}
        self._known = Mutations()
        self._function_reads: dict[str, set[str]] = {}
        self._is_opaque = False

    def add(self, position: int, cell: Cell) -> CellNode:
        facts, known = read_code(cell.source), self._known
        found = find_mutations(cell.source, known.modules, known.functions)
        known.modules = (known.modules - facts.defines) | found.modules
        known.functions = {
            n: f for n, f in known.functions.items() if n not in facts.defines
        } | found.functions
        earlier = {a: b for a, b in known.aliases.items() if not {a, b} & facts.defines}
        known.aliases = earlier | found.aliases

        defines = facts.defines | {FILE + os.path.normpath(path) for path in facts.writes}
        defines |= {RANDOM_STATE} if found.seeds else set()
        changes = self._with_aliases(found.changes) - defines
        files = {FILE + os.path.normpath(text) for text in facts.strings} - defines
        reads = self._through_functions(facts.uses - facts.deferred, defines) | changes | files
        sources = {name: list(self._sources.get(name, [])) for name in reads}
        node = CellNode(cell, reads, defines, changes, found.modules, sources, self._is_opaque)

        self._is_opaque |= facts.opaque
        for name in defines:
            self._sources[name], self._function_reads[name] = [position], set()
        for name, function in found.functions.items():
            names = {part.id for part in ast.walk(function) if isinstance(part, ast.Name)}
            self._function_reads[name] = names & (facts.uses | facts.defines)
        for name in changes:
            if name in self._sources or name == RANDOM_STATE:
                self._sources.setdefault(name, []).append(position)
        for name in facts.deletes:
            self._sources.pop(name, None)
        for name in defines | changes | facts.deletes:
            self.writers.setdefault(name, []).append(position)
        return node

    def _with_aliases(self, names: set[str]) -> set[str]:
        return names.union(*({a, b} for a, b in self._known.aliases.items() if {a, b} & names))

    def _through_functions(self, names: set[str], own: set[str]) -> set[str]:
        """A function reads its globals when it is called, and not where it is defined."""
        found, pending = set(names), list(names)
        while pending:
            inner = self._function_reads.get(pending.pop(), set()) - found
            inner = {name for name in inner if name in self._sources or name not in own}
            found |= inner
            pending += inner
        return found
