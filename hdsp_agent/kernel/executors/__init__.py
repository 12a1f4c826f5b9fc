"""The ways to run code in a kernel: as a client, inside a magic, or in a kernel that the agent starts.

Imports `kernel.probe`, `kernel.probe_rpc` and `protocol`.
"""
