"""Conventions of the Python ecosystem: which package holds a module, and what a short name stands for."""

PACKAGES = {
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "IPython": "ipython",
    "MySQLdb": "mysqlclient",
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fitz": "pymupdf",
    "git": "GitPython",
    "imblearn": "imbalanced-learn",
    "jwt": "PyJWT",
    "mpl_toolkits": "matplotlib",
    "odf": "odfpy",
    "osgeo": "gdal",
    "pptx": "python-pptx",
    "psycopg2": "psycopg2-binary",
    "pylab": "matplotlib",
    "pywt": "PyWavelets",
    "serial": "pyserial",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "skopt": "scikit-optimize",
    "sksurv": "scikit-survival",
    "umap": "umap-learn",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}

ALIASES = {
    "alt": "altair",
    "go": "plotly.graph_objects",
    "gpd": "geopandas",
    "lgb": "lightgbm",
    "mpl": "matplotlib",
    "np": "numpy",
    "nx": "networkx",
    "pa": "pyarrow",
    "pd": "pandas",
    "pl": "polars",
    "plt": "matplotlib.pyplot",
    "pq": "pyarrow.parquet",
    "px": "plotly.express",
    "sm": "statsmodels.api",
    "smf": "statsmodels.formula.api",
    "sns": "seaborn",
    "tf": "tensorflow",
    "xgb": "xgboost",
    "xr": "xarray",
}

MEMBERS = {"Counter": "collections", "Path": "pathlib", "StringIO": "io", "defaultdict": "collections"}

# Not every standard module: `code`, `signal` or `token` is more likely a variable that is missing.
PLAIN_MODULES = {
    *("collections", "csv", "datetime", "functools", "glob", "gzip", "hashlib", "io", "itertools", "json"),
    *("logging", "math", "os", "pathlib", "pickle", "random", "re", "shutil", "sqlite3", "statistics"),
    *("subprocess", "sys", "tempfile", "textwrap", "time", "warnings", "zipfile"),
    *("duckdb", "matplotlib", "numpy", "pandas", "polars", "requests", "scipy", "sklearn", "torch"),
}


def package_for(module: str) -> str:
    """The name to give to pip for a module."""
    top = module.partition(".")[0]
    return PACKAGES.get(top, top)


def usual_import(name: str) -> str | None:
    """The import that people mean when they use `name` without one."""
    if name in ALIASES:
        return f"import {ALIASES[name]} as {name}"
    if name in MEMBERS:
        return f"from {MEMBERS[name]} import {name}"
    return f"import {name}" if name in PLAIN_MODULES else None
