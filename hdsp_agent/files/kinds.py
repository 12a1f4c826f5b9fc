"""Tells source files from those that may hold data, by name."""

from pathlib import PurePath

_CODE = ".py .pyi .r .jl .sh .js .jsx .ts .tsx .css .toml .cfg .ini Makefile Dockerfile requirements.txt"
_OTHER_SOURCE = (
    ".md .rst .qmd .rmd .tex .html .yaml .yml .j2 .jinja .tpl .conf .mk .bat .ps1 .c .h .cpp .java"
    " .scala .go .rs .gitignore .dockerignore .editorconfig LICENSE README package.json tsconfig.json"
)


def _is_among(path: str, names: str) -> bool:
    file = PurePath(path)
    return not {file.name, file.suffix.lower()}.isdisjoint(names.split())


def is_code(path: str) -> bool:
    """Whether the file is a program or its configuration, and so quotes no data."""
    return _is_among(path, _CODE)


def is_source(path: str) -> bool:
    """Whether people write such a file by hand: code, documents, templates and configuration."""
    return is_code(path) or _is_among(path, _OTHER_SOURCE)
