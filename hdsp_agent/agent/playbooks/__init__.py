"""Roles for open steps, and the checks that a generated project must pass.

Imports everything below `agent`.
"""
