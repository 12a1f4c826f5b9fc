"""The code that forks and confines the copy, and runs in it. It arrives in the kernel as source text.

Python 3.9 and the standard library only, with relative imports. It must import on every platform.
"""
