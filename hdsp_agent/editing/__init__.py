"""Pure text: parse edit formats, locate, apply.

Imports only `protocol`, and touches no file.
"""

from hdsp_agent.editing.apply import Edits, apply_edits
from hdsp_agent.editing.diff import unified_diff
from hdsp_agent.editing.edit import Edit, EditError
from hdsp_agent.editing.elision import check_rewrite

__all__ = ["Edit", "EditError", "Edits", "apply_edits", "check_rewrite", "unified_diff"]
