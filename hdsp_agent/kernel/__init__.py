"""Running code in a Jupyter kernel, and the probe that looks at its variables.

Imports only `protocol`.
"""
