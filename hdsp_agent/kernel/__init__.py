"""Running code in a Jupyter kernel, and the probe that inspects its variables.

Imports only `protocol`.
"""
