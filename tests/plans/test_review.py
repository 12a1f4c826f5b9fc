import pytest

from hdsp_agent.plans import needed_modules, plan_changes, proves_nothing, review_plan, run_order
from hdsp_agent.protocol.plan import MAX_STEPS, Check, Plan, Step


def step(name, code="pass", **fields):
    return Step(**{"id": name, "description": name, "code": code, "checks": [Check(kind="figure")], **fields})


def plan(*steps, **fields):
    return Plan(**{"goal": "Goal", "steps": list(steps), **fields})


def review(*steps, risk="low", **options):
    defaults = {"kernel_names": set(), "missing_modules": set(), "is_user_file": "sales.csv".__eq__}
    return review_plan(plan(*steps, risk=risk), **defaults | options)


def found(result):
    return [(finding.step_id, finding.rule, finding.severity) for finding in result.findings]


def asserts(expr):
    return [Check(kind="assert", expr=expr)]


def test_a_sound_plan_passes_and_says_what_was_checked():
    result = review(
        step("load", "import pandas as pd\ndf = pd.read_csv(path)", checks=asserts("len(df) > 0")),
        step("plot", "%matplotlib inline\ndf.plot()"),
        kernel_names={"path"},
        tokens_left=100_000,
    )
    assert (result.findings, result.hazards, result.risk) == ([], {}, "low")
    assert {"Code parses", "Names are defined before they are used"} < set(result.passed)


def test_broken_dependencies_block():
    assert found(review(step("a", depends_on=["b"]))) == [("a", "unknown_dependency", "blocker")]
    assert found(review(step("a", depends_on=["a"]))) == [("a", "cycle", "blocker")]
    assert found(review(step("a"), step("a"))) == [("a", "duplicate_id", "blocker")]
    [cycle] = review(step("a", depends_on=["c"]), step("b"), step("c")).findings
    assert "a → c → b → a" in cycle.message


def test_steps_run_as_listed_unless_they_must_wait():
    steps = [step("a", depends_on=["c"]), step("b", depends_on=[]), step("c", depends_on=[]), step("d")]
    assert [s.id for s in run_order(plan(*steps))] == ["b", "c", "a", "d"]
    assert [s.id for s in run_order(plan(step("a", depends_on=["b"]), step("b")))] == ["a", "b"]


def test_a_syntax_error_is_reported_once_and_not_as_missing_names():
    result = review(step("a", "df = load("), step("b", "df.head()"))
    assert found(result) == [("a", "syntax", "certain")]
    assert "Code parses" not in result.passed


@pytest.mark.parametrize(
    ("steps", "fix"),
    [
        ([step("b", "pd.DataFrame()")], "Add `import pandas as pd`"),
        ([step("a", "orders = 1"), step("b", "order + 1")], "Did you mean `orders`?"),
        ([step("b", "df"), step("c", "df = 1")], "later step `c`"),
        ([step("a", "df = 1\ndel df"), step("b", "df")], "step `a` deletes"),
        ([step("b", "df = 1", checks=asserts("total > df"))], "A check uses `total`"),
        ([step("b", "df", checks=asserts("df > 0")), step("c", "df")], "The code uses `df`"),
    ],
)
def test_an_undefined_name_is_certain_to_fail_and_comes_with_its_fix(steps, fix):
    result = review(*steps)
    assert found(result) == [("b", "undefined_name", "certain")]
    assert fix in result.findings[0].message


@pytest.mark.parametrize("code", [None, "from helpers import *", "%run setup.py"])
def test_after_code_that_cannot_be_read_a_name_may_well_exist(code):
    result = review(step("a", code, checks=asserts("len(df) > 0")), step("b", "df.head()"))
    assert result.findings == []
    assert "Names are defined before they are used" not in result.passed


def test_a_function_may_use_a_name_that_a_later_step_defines():
    define = step("a", "def scale(x):\n    return x * rate")
    assert found(review(define, step("b", "rate = 2\nscale(1)"))) == []
    assert found(review(define)) == [("a", "undefined_name", "warning")]


def test_a_name_from_a_step_that_is_no_dependency_is_a_warning():
    steps = [step("a", "df = 1"), step("b"), step("c", "df"), step("d", "df", depends_on=[])]
    assert found(review(*steps)) == [("d", "missing_dependency", "warning")]


def test_a_missing_module_names_its_package_once():
    steps = [step("a", "from sklearn.svm import SVC\nimport os"), step("b", "import sklearn")]
    assert needed_modules(plan(*steps)) == {"sklearn", "os"}
    result = review(*steps, missing_modules={"sklearn"})
    assert found(result) == [("a", "missing_module", "warning")]
    assert "%pip install scikit-learn" in result.findings[0].message


@pytest.mark.parametrize(
    ("provider", "missing"),
    [
        (step("a", "%pip install -q scikit_learn==1.5"), False),
        (step("a", None, command="pip install -r requirements.txt"), False),
        (step("a", "%%writefile sklearn.py\nx = 1"), False),
        (step("a", None, type="creation", files=["sklearn/__init__.py"]), False),
        (step("a", "%pip install seaborn"), True),
        (step("a", "%pip uninstall scikit-learn"), True),
    ],
)
def test_a_module_that_an_earlier_step_provides_is_not_missing(provider, missing):
    assert (
        bool(review(provider, step("b", "import sklearn"), missing_modules={"sklearn"}).findings) == missing
    )


@pytest.mark.parametrize(
    "expr",
    [
        *("True", "1 == 1", "'done'", "not False", "len([1]) > 0", "x or True", "x or not x", "df.a == df.a"),
        *("len(df) >= 0", "0 <= df.shape[0]", "len(df) > -1", "(x > 1, 'message')", "(df.a > 0).all"),
        "df.isna().sum().sum() >= 0 and True",
    ],
)
def test_an_assert_that_cannot_fail_proves_nothing(expr):
    assert proves_nothing(Check(kind="assert", expr=expr))


@pytest.mark.parametrize(
    "expr",
    [
        "len(df) > 0",
        "df.a.min() >= 0",
        "True and x",
        "len(a) - len(b) >= 0",
        "sum > 0",
        "'df' in dir()",
        "x = (",
    ],
)
def test_other_asserts_count_as_proof(expr):
    assert not proves_nothing(Check(kind="assert", expr=expr))


def test_a_pattern_that_matches_any_output_proves_nothing():
    patterns = [".*", ".+", "(?s).*", "^", r"\d*", "ok|", r"[\s\S]+", r"\d+", "rows: .*", "^$", "("]
    empty = [pattern for pattern in patterns if proves_nothing(Check(kind="output_matches", pattern=pattern))]
    assert empty == patterns[:7]


def test_checks_that_are_broken_empty_or_absent_are_reported_worst_first():
    result = review(
        step("a", checks=[]),
        step("b", checks=asserts("True")),
        step("c", checks=[*asserts("assert x"), Check(kind="output_matches", pattern="(")]),
    )
    assert found(result) == [
        *[("c", "invalid_check", "certain")] * 2,
        ("a", "no_check", "warning"),
        ("b", "empty_check", "warning"),
    ]


@pytest.mark.parametrize(
    ("types", "conflicts"),
    [
        ("creation creation", ["1"]),
        ("creation modification creation", ["2"]),
        ("deletion deletion", ["1"]),
        ("deletion modification", ["1"]),
        ("creation modification modification deletion creation", []),
    ],
)
def test_nothing_is_created_or_deleted_twice(types, conflicts):
    steps = [step(str(n), type=kind, files=["./" * n + "a.txt"]) for n, kind in enumerate(types.split())]
    assert found(review(*steps)) == [(name, "file_conflict", "warning") for name in conflicts]


def test_a_file_step_must_name_its_files():
    assert found(review(step("a", type="creation"))) == [("a", "files_not_named", "warning")]


@pytest.mark.parametrize(
    ("action", "stated", "risk"),
    [
        (step("a", "x = 1"), "low", "low"),
        (step("a", "x = 1"), "high", "high"),
        (step("a", "df.to_csv('new.csv')"), "low", "medium"),
        (step("a", "%pip install a"), "low", "medium"),
        (step("a", None, command="ls > new.txt"), "low", "medium"),
        (step("a", "df.to_csv('sales.csv')"), "low", "high"),
        (step("a", None, command="rm sales.csv"), "medium", "high"),
        (step("a", None, type="deletion", files=["sales.csv"]), "low", "high"),
    ],
)
def test_the_planner_can_raise_the_risk_but_not_lower_it(action, stated, risk):
    assert review(action, risk=stated).risk == risk


def test_a_path_set_in_one_step_is_followed_into_the_next():
    result = review(step("a", "path = 'sales.csv'"), step("b", "df.to_csv(path)"), finished=["a"])
    assert {name: [h.detail for h in found] for name, found in result.hazards.items()} == {
        "b": ["Overwrites sales.csv"]
    }


def test_finished_steps_are_not_reviewed_again_and_only_the_kernel_vouches_for_their_names():
    steps = [step("a", "df = os.remove('sales.csv')", checks=[]), step("b", "df", depends_on=["a", "gone"])]
    result = review(*steps, finished=["a", "gone"], kernel_names={"df"})
    assert (result.findings, result.hazards, result.risk) == ([], {}, "low")
    assert found(review(*steps, finished=["a", "gone"])) == [("b", "undefined_name", "certain")]


def test_only_open_steps_add_requests_and_the_estimate_must_fit_the_budget():
    closed, opened = review(step("a"), step("b")).estimate, review(step("a"), step("b", None)).estimate
    assert (closed.requests, opened.requests) == (1, 4)
    assert found(review(step("a"), step("b"), tokens_left=closed.tokens)) == []
    assert found(review(step("a"), step("b", None), tokens_left=closed.tokens)) == [
        (None, "budget", "warning")
    ]


def test_another_language_gets_no_python_analysis_and_says_so():
    result = review(step("a", "x <- unlink('sales.csv')", checks=asserts("!is.null(x$a)")), language="R")
    assert found(result) == [(None, "language", "warning")]
    assert (result.risk, "Code parses" in result.passed) == ("high", False)


def test_the_longest_plan_can_be_reviewed():
    steps = [step(f"s{n}", f"v{n + 1} = v{n} + 1") for n in range(MAX_STEPS)]
    assert found(review(*steps)) == [("s0", "undefined_name", "certain")]


def test_changes_between_revisions_are_listed():
    old = plan(step("a"), step("b"), step("c"), step("d"), step("e"))
    edited = step("c", "x = 1", description="Reworded", checks=[])
    new = plan(step("e"), step("a"), edited, step("d"), step("f"), risk="high", risks=["Slow"])
    assert plan_changes(old, old) == []
    assert plan_changes(old, new) == [
        "Removed step b: b",
        "Moved step e to position 1",
        "Changed step c: code, checks, wording",
        "Added step f: f",
        "Changed the stated risk from low to high",
        "Changed the risks",
    ]


def test_an_id_that_says_step_is_not_called_a_step_twice():
    new = plan(step("a"), step("step-2"), step("steps"))
    assert plan_changes(plan(step("a")), new) == ["Added step-2: step-2", "Added step steps: steps"]
