import subprocess
import sys


def test_the_server_imports_no_parser_until_it_is_needed():
    code = (
        "import sys, hdsp_agent.hosts.server.app, hdsp_agent.hosts.server.endpoints;"
        "print({'duckdb', 'sqlglot', 'pyflakes', 'chardet'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
