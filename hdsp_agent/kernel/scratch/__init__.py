"""A throwaway copy of the live kernel, which the operating system keeps from changing anything.

`client` is the agent's side. `in_kernel` is sent to the kernel as source, on the first look.
"""
