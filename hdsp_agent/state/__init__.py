"""What a run's log says so far: `RunState`, and how each event changes it. No I/O.

Imports `plans`, `editing` and `protocol`.
"""
