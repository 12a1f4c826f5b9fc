"""The subcommands of `hdsp-agent`. Each module is imported only when its command runs.

Imports what `hosts.cli` may.
"""
