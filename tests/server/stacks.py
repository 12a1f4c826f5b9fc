"""JupyterHub and Kernel Gateway, installed on first use and apart from the environment."""

from tests.browser.extras import STACKS

STACKS["hub"] = ["jupyterhub", "configurable-http-proxy"]
STACKS["gateway"] = ["jupyter-kernel-gateway"]
