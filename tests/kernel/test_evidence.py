"""Checks and the data diff."""

import pytest

FRAMES = """
import pandas as pd, polars as pl
data = {'id': [1, 2, 3, 4], 'price': ['1', '2', 'n/a', '4'], 'note': ['a', None, None, None]}
orders, repeats = pd.DataFrame(data), pd.DataFrame({'id': [1, 1, 2, 3, 4], 'v': 0})
lines = pd.DataFrame({'id': [1, 2, 3, 4] * 3, 'n': 1})
few = pd.DataFrame({'id': [1], 'v': 0})
polar = pl.DataFrame(data)
"""
COERCE = "orders['price'] = pd.to_numeric(orders['price'], errors='coerce')"


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("len(orders) == 5", "len(orders) is 4"),
        ("len(few) == 1 and set(orders.columns) <= {'id'}", "'price'"),
        ("orders['id'] > 1", "of 4 values"),
        ("polar['id'] > 1", "of 4 values"),
        ("orders['id']", ".all()"),
        ("orders['id'].head(0) > 0", ".all()"),
        ("orders['id'].notna().all", "Call it"),
        ("(n > 9 for n in orders['id'])", "all()"),
        ("False, 'message'", "tuple"),
        ("orders['nope'].any()", "KeyError: 'nope'"),
        ("x ==", "SyntaxError"),
        ("__import__('sys').exit()", "SystemExit"),
    ],
)
async def test_a_failed_check_says_what_it_found(notebook, expression, words):
    await notebook.type(FRAMES)
    checks = (
        await notebook.step("s", "", [expression, "all(0 < n <= len(orders) for n in orders['id'])"])
    ).checks
    assert [(check.label, check.passed) for check in checks[:1]] == [(f"assert {expression}", False)]
    assert words in checks[0].detail
    assert checks[1].passed


async def test_checks_cannot_rebind_names(notebook):
    await notebook.type("x = 1\ndef sneak():\n    global x, y\n    x = y = 4\n    return True")
    await notebook.step("s", "", ["(x := 2)", "globals().update(x=3) is None", "sneak()"])
    assert await notebook.value("x, 'y' in globals()") == "(1, False)"


async def test_a_failed_check_can_withhold_values(notebook):
    await notebook.type("x = 'MARKED'")
    checks = (await notebook.probe.after_step("s", ["x == 1", "int(x)"], share_values=False)).checks
    assert [check.detail for check in checks] == ["It is false. x is a str", "It raised ValueError"]


async def test_the_diff_tells_rows_columns_types_and_nulls(notebook):
    await notebook.type(FRAMES)
    code = "orders = orders.head(3).drop(columns='price').assign(id=[1.0, None, 3.0], extra=1)"
    [change] = (await notebook.step("s", code)).data_changes
    assert (change.name, change.rows_before, change.rows_after) == ("orders", 4, 3)
    assert (change.columns_added, change.columns_removed) == (["extra"], ["price"])
    assert (change.types_changed, change.nulls_changed) == (
        {"id": "int64 → float64"},
        {"id": "0 → 1", "note": "3 → 2"},
    )
    assert change.summary.startswith("orders: 4 → 3 rows × 3 columns; added extra; removed price")


@pytest.mark.parametrize(
    ("code", "rows", "words"),
    [
        ("out = orders.merge(repeats, on='id')", (4, 5), "multiplied"),
        ("out = pd.merge(orders, repeats, how='left')", (4, 5), "multiplied"),
        ("orders = orders.merge(lines)", (4, 12), "multiplied"),
        ("out = polar.join(polar.vstack(polar).head(5), on='id')", (4, 5), "multiplied"),
        ("out = orders.merge(few)", (4, 1), "lost 3 of 4 rows (75%) to a join"),
        ("out = orders.dropna()\ncopy = out.copy()", (4, 1), "dropping nulls"),
        ("orders.dropna(inplace=True)", (4, 1), "dropping nulls"),
        ("polar = polar.drop_nulls()", (4, 1), "dropping nulls"),
        ("out = pd.DataFrame(data)\nout = out.dropna()", (None, 1), "lost 3 of 4"),
        ("out = orders[orders.note == 'A']", (4, 0), "no rows"),
        ("no_outliers = orders[orders.id > 99]", (4, 0), "no rows"),
        ("nulls_removed = orders[orders.id > 99]", (4, 0), "no rows"),
        ("out = orders[~orders.id.notna() | (orders.id > 99)]", (4, 0), "no rows"),
        ("out = orders[~orders.id.isna() & (orders.id > 99)]", (4, 0), "no rows"),
        ("orders = orders[orders.id.isna()]", (4, 0), "no rows"),
        (f"{COERCE}\norders = orders.dropna(subset='price')", (4, 3), "1 value into null"),
        (f"\n%time {COERCE}\norders.drop(index=0, inplace=True)", (4, 3), "1 value into null"),
        (f"orders = orders[orders.id > 1]\n{COERCE}", (4, 3), "1 value into null"),
        (
            "out = pd.DataFrame(data)\nfor c in ['id', 'price']:\n"
            "    out[c] = out[c].apply(lambda v: int(v) if str(v).isdigit() else None)\n"
            "out = out[out.price > 0]",
            (None, 3),
            "price in out turned 1 value into null",
        ),
        (
            "polar = polar.with_columns(\n    pl.col('price').cast(int, strict=False)\n)\n"
            "polar = polar.drop_nulls('price')",
            (4, 3),
            "1 value into null",
        ),
        (COERCE, (4, 4), "1 value into null"),
        ("orders['p'] = pd.to_numeric(orders['price'], errors='coerce')", (4, 4), "1 value into null"),
        ("orders['price'] = orders['price'].map({'1': 1})", (4, 4), "3 values into null"),
        (
            "out = pd.DataFrame(data)\nout['price'] = pd.to_numeric(out.price, errors='coerce')",
            (None, 4),
            "null",
        ),
        ("out = polar.with_columns(pl.col('price').cast(int, strict=False))", (4, 4), "1 value into null"),
    ],
)
async def test_a_silent_accident_gets_one_warning(notebook, code, rows, words):
    await notebook.type(FRAMES)
    [change] = [change for change in (await notebook.step("s", code)).data_changes if change.warnings]
    [warning] = change.warnings
    assert (change.rows_before, change.rows_after) == rows
    assert words in warning


async def test_deliberate_work_gets_no_warning(notebook):
    await notebook.type(FRAMES)
    code = """
totals = lines.groupby('id').sum()
top, picked, stats = orders.head(1), orders.sample(1), orders.describe()
first = orders[orders.id == 1]
noted = orders.query('id == 1').dropna()
outliers = orders[orders.id > 99]
detail = orders.merge(lines)
pairs = orders.merge(few, how='cross')
padded = orders.merge(few, how='left')
stacked = pd.concat([orders, orders])
orders['price'] = orders['price'].replace('n/a', None).astype(float)
orders['previous'] = orders['id'].shift()
lines = lines.drop_duplicates()
polar = polar.filter(pl.col('id') == 1)
"""
    changes = (await notebook.step("s", code)).data_changes
    assert len(changes) == 14
    assert [warning for change in changes for warning in change.warnings] == []


async def test_a_search_for_faults_may_find_none(notebook):
    await notebook.type(FRAMES)
    code = """
gaps = orders[orders.id.isna()]
holes = lines.loc[lines.isnull().any(axis=1), ['id']]
twice = orders[orders.duplicated('id') & (orders.id > 1)]
odd = orders[orders.price.map(lambda text: not isinstance(text, str))]
unset = orders[~(orders.id.notna() & orders.price.notna())]
blank = polar.filter(pl.col('id').is_null())
"""
    changes = (await notebook.step("s", code)).data_changes
    assert [(change.rows_after, change.warnings) for change in changes] == [(0, [])] * 6


@pytest.mark.parametrize(
    "code",
    [
        f"orders = orders[orders.price != 'n/a']\n{COERCE}",
        f"orders['price'] = orders['price'].replace('n/a', None)\n{COERCE}\norders = orders.head(3)",
        f"{COERCE}\norders['price'] = orders['price'].fillna(0)\norders = orders.head(3)",
    ],
)
async def test_bad_values_that_the_code_deals_with_get_no_warning(notebook, code):
    await notebook.type(FRAMES)
    [change] = (await notebook.step("s", code)).data_changes
    assert (change.rows_after, change.warnings) == (3, [])


async def test_a_lazy_frame_is_never_computed(notebook):
    await notebook.type(FRAMES + "calls = []\ndef spy(batch):\n    calls.append(1)\n    return batch")
    [change] = (await notebook.step("s", "lazy = polar.lazy().map_batches(spy)", ["lazy"])).data_changes
    texts = [await notebook.probe.overview("lazy", share_values=True)]
    texts += [await notebook.probe.inspect(target, share_values=True) for target in ("lazy", "lazy['id']")]
    assert all("lazy, not computed" in text and "price String" in text for text in texts)
    assert (change.rows_after, await notebook.value("calls")) == (None, "[]")
