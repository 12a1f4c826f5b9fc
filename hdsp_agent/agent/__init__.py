"""The engine: state machine, phases, the model/tool loop, permissions, checks, recovery and undo.

Plain asyncio, and knows no host. Imports `tools` and everything below it.
"""
