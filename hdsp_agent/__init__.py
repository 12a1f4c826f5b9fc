"""HDSP Agent: you approve a plan, the kernel proves each step, anything can be undone."""

__version__ = "0.1.0"
