import pytest

from hdsp_agent.editing import EditError, apply_edits


def edit(text, search, replace, **options):
    return apply_edits(text, [{"search": search, "replace": replace, **options}])


def refusal(text, edits):
    with pytest.raises(EditError) as caught:
        apply_edits(text, edits)
    return caught.value


def refused(text, search, replace, **options):
    return refusal(text, [{"search": search, "replace": replace, **options}])


def block(search, replace):
    return f"<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n"
