"""The code that runs inside the user's kernel, where it arrives as source text.

Python 3.9 and the standard library only, with relative imports. IPython and the data libraries
are reached through `sys.modules`, so nothing is imported that the user has not imported.
"""
