"""Records what an action does to files, backs them up first, and restores them.

It runs wherever the files are: in the kernel for a Python cell and for all of a gateway's files, and in
the host otherwise. Only `audit` knows of IPython.
"""
