import pytest

from hdsp_agent.analysis import package_for, read_code, read_command, usual_import


@pytest.mark.parametrize(
    ("code", "uses", "defines"),
    [
        ("df = df.dropna()", "df", "df"),
        ("x = 1\ny = x + z", "z", "x y"),
        ("total += 1", "total", "total"),
        ("df['a'] = 1\nmodel.k = 2", "df model", ""),
        ("a, (b, *c) = rows", "rows", "a b c"),
        ("size: int", "", ""),
        ("import os.path, numpy as np\nfrom a import b as c", "", "os np c"),
        ("[x * k for x in xs if x]\nx", "k xs x", ""),
        ("{k: v for k, v in pairs}", "pairs", ""),
        ("[last := x for x in xs]", "xs", "last"),
        ("df.apply(lambda row: row.a * rate)", "df rate", ""),
        ("[lambda: i for i in range(3)]", "", ""),
        ("def f(a, b=default):\n    c = a\n    return c + later\nlater = 1\nf(1)", "default", "f later"),
        ("def f():\n    return late\nf()\nlate = 1", "late", "f late"),
        ("def f(n):\n    return f(n - 1)\nf(3)", "", "f"),
        ("def f():\n    global made\n    made = 1", "", "f made"),
        ("def f():\n    global df\n    return df\nf()", "df", "f"),
        ("def f():\n    global os\n    import os", "", "f os"),
        ("Path(__file__)", "Path __file__", ""),
        ("rows: 'Frame' = []\nf: Later = 1", "", "rows f"),
        ("for i in r:\n    %time y = f(i)\n    print(y)", "r f", "i y"),
        ("try:\n    cache\nexcept Exception:\n    pass", "", ""),
        ("class A(Base):\n    k = 1\n    j = k\n    def m(self):\n        super().m()", "Base", "A"),
        ("with open(p) as f:\n    text = f.read()", "p", "f text"),
        ("try:\n    go()\nexcept ValueError as e:\n    print(e)", "go", ""),
        ("try:\n    cache\nexcept NameError:\n    cache = {}", "", "cache"),
        ("if 'df' in globals():\n    df.head()", "", ""),
        ("for x in xs:\n    if x:\n        print(previous)\n    previous = x", "xs", "x previous"),
        ("for x in xs:\n    total += x", "xs total", "x total"),
        ("match v:\n    case {'a': a, **rest}: pass\n    case [b, *c]: pass", "v", "a rest b c"),
        ("display(len(_), Out[1], _3, get_ipython(), __name__)", "", ""),
        ("print(f'{value:{width}}')", "value width", ""),
        ("rows = await fetch()", "fetch", "rows"),
        ("files = !ls\n%matplotlib inline\ndf?", "", "files"),
        ("%time y = f(x)", "f x", "y"),
        ("\n%%time\ny = f(x)", "f x", "y"),
        ("%timeit -n 3 -r1 y = f(x)", "f x", ""),
        ("%%capture --no-stderr out\ny = x", "x", "out y"),
        ("%%bash --out listing\nls $HOME", "", "listing"),
        ("%%writefile a.py\nnot python at all", "", ""),
        ("%%sql\nresult << SELECT * FROM t", "", "result"),
        ("pip install seaborn", "", ""),
        ("run = cat - 1", "cat", "run"),
        ("run - cat", "run cat", ""),
        ("    x = 1\r\n    y = x\r\n", "", "x y"),
    ],
)
def test_names_are_followed_in_execution_order(code, uses, defines):
    facts = read_code(code)
    assert (facts.syntax_error, facts.opaque) == (None, False)
    assert (facts.uses, facts.defines) == (set(uses.split()), set(defines.split()))


def test_a_function_that_is_not_called_needs_its_globals_only_later():
    assert read_code("def f():\n    return rate").deferred == {"rate"}
    assert read_code("def f():\n    return rate\ndef g():\n    return f()\ng()").deferred == set()
    assert read_code("with lock:\n    def f():\n        return rate\n    f()").deferred == set()
    assert read_code("class A:\n    def m(self):\n        return rate\nm = 1\nm").deferred == {"rate"}


def test_deleted_names_are_no_longer_defined():
    facts = read_code("a = 1\ndel a, b, c[0]\ndel d\nd = 2")
    assert (facts.uses, facts.defines, facts.deletes) == ({"b", "c", "d"}, {"d"}, {"a", "b"})


@pytest.mark.parametrize(
    "code",
    ["from m import *", "exec(text)", "%run setup.py", "globals()['a'] = 1", "%store -r", "%%R -o x\nx <- 1"],
)
def test_some_code_may_define_anything(code):
    assert read_code(code).opaque


@pytest.mark.parametrize(
    ("code", "where"),
    [
        ("x = (1", "line 1"),
        ("\n\nx = 1\nif x\n  y", "line 4"),
        ("return 1", "line 1"),
        ("%%time\nx = = 1", "%time"),
    ],
)
def test_a_syntax_error_says_where_it_is(code, where):
    assert where in read_code(code).syntax_error


def test_imports_that_the_code_can_do_without_are_not_needed():
    code = "import a.b\nfrom c.d import e\ntry:\n    import f\nexcept ImportError:\n    f = None\n"
    code += "def load():\n    import g\n    try:\n        import h\n    except ImportError:\n        pass"
    assert read_code(code).imports == {"a", "c", "g"}


def test_written_paths_are_listed_only_when_they_are_spelled_out():
    code = "df.to_csv('./out/a.csv')\nos.rename('b', 'c')\n!echo x >> log.txt\nplt.savefig(f'{name}.png')"
    assert read_code(code).writes == ["out/a.csv", "b", "c", "log.txt"]
    assert read_code("%%writefile util.py\nx = 1").writes == ["util.py"]
    assert read_command("cd out && sort a > b").writes == ["out/b"]
    assert read_code("df.to_csv(path)").changes_files
    assert not read_code("pd.read_csv('a.csv').to_csv()").changes_files


def test_strings_that_could_be_paths_are_listed():
    code = "%%time\npd.read_csv('data/a b.csv')\nprint('two\\nlines', 'https://example.org/x')\n!wc b.csv"
    assert read_code(code).strings == ["data/a b.csv", "wc", "b.csv"]


def test_modules_map_to_packages_and_aliases_to_imports():
    assert [package_for(m) for m in ("sklearn.svm", "PIL", "seaborn")] == [
        "scikit-learn",
        "pillow",
        "seaborn",
    ]
    assert usual_import("plt") == "import matplotlib.pyplot as plt"
    assert usual_import("Path") == "from pathlib import Path"
    assert usual_import("json") == "import json"
    assert usual_import("df") is None
