"""The usual pandas for common tasks. A small model that is not reminded of it invents its own."""

import re

from hdsp_agent.agent.model.text_protocol.tables import is_named

MAX_IDIOMS = 2
MAX_REQUEST = 2000
_WHICH = r"\b(which|who|when)\b[^.?]*\b"
_IDIOMS = {
    r"\b(interquartile|iqr)\b": "q1, q3 = df[a].quantile([0.25, 0.75]); "
    "inside = df[a].between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))",
    r"\bz-?scores?\b": "z = (df[a] - df[a].mean()) / df[a].std()",
    r"(?s)\bcorrelat.*\bp-value": "r, p = stats.pearsonr(*df[[a, b]].dropna().values.T)",
    r"(?s)\bcorrelat(?!.*\b(p-value|matrix))": "df[a].corr(df[b])",
    r"\bmost (common|frequent)": "df[a].value_counts().idxmax()",
    _WHICH + r"(highest|largest|greatest|biggest|maximum|longest)\b": "df.loc[df[number].idxmax(), name]",
    _WHICH + r"(lowest|smallest|minimum|shortest)\b": "df.loc[df[number].idxmin(), name]",
    r"\b(how many|number of) (unique|distinct|different)\b": "df[a].nunique()",
    r"\b(how many|number of)\b[^.?]{0,30}\b(missing|null)\b": "df[a].isna().sum()",
    r"\bwhat (share|fraction|proportion|percentage) of\b": "(df[a] == value).mean()",
    r"\bskew": "df[a].skew()",
    r"\bkurtosis\b": "df[a].kurt()",
    r"\bt-test\b": "t, p = stats.ttest_ind(one, other, nan_policy='omit')",
    r"\bchi-squared?\b": "p = stats.chi2_contingency(pd.crosstab(df[a], df[b])).pvalue",
    r"\b(slope|linear regression)\b": "fit = stats.linregress(*df[[x, y]].dropna().values.T)",
}
# Code copied from the usual idiom would run, and work out something else.
_VARIANT = re.compile(
    r"\b(spearman|kendall|rank\w*|partial|paired|welch|one-sample|multiple|goodness|modified|weighted)\b"
    rf"|{_WHICH}\w+est\s(average|mean|median|total)\b",
    re.IGNORECASE,
)


def idioms_for(request: str, frame: str, columns: list[str]) -> str:
    if len(request) > MAX_REQUEST or _VARIANT.search(request):
        return ""
    found = [code for task, code in _IDIOMS.items() if re.search(task, request, re.IGNORECASE)]
    named = [column for column in columns if is_named(column, request)]
    return "\n".join(f"Hint: {_filled(code, frame, named)}" for code in found[:MAX_IDIOMS])


def _filled(code: str, frame: str, named: list[str]) -> str:
    """`a` and `b` stand for columns in any order, so they are filled in if just as many are named."""
    stand_ins = sorted(set(re.findall(r"\b[ab]\b", code)))
    names = dict(zip(stand_ins, map(repr, named), strict=True)) if len(named) == len(stand_ins) else {}
    return re.sub(r"\b(a|b|df)\b", lambda word: (names | {"df": frame}).get(word[0], word[0]), code)
