"""JupyterHub and Kernel Gateway, installed on first use and apart from the environment."""

from tests.browser import extras

extras.STACKS |= {"hub": ["jupyterhub", "configurable-http-proxy"], "gateway": ["jupyter-kernel-gateway"]}
installed = extras.installed
