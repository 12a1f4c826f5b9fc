"""`%agent` and its ipywidgets. The magic blocks, and runs the approved cells itself.

Imports `runs` and below. Only `registration` is loaded until the magic is first used.
"""
