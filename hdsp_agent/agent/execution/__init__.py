"""Everything that changes the kernel, the notebook or a file: permissions, actions, checks, recovery, undo.

Imports everything below `agent`.
"""
