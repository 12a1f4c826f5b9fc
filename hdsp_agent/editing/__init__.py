"""Pure text: parse edit formats, locate, apply.

Imports only `protocol`, and touches no file.
"""
