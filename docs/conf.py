"""The site's settings. `make docs` builds it from the repository's root, so that links between
docs/, notebooks/ and models/ work in the repository and on the site alike.
"""

import os
import sys
from pathlib import Path

import bayesgrass

sys.path.insert(0, str(Path(__file__).parent / "_site"))
# The kernels inherit this environment, and must draw into their cells.
os.environ.pop("MPLBACKEND", None)

project = "bayesgrass"
release = bayesgrass.__version__

root_doc = "docs/index"
include_patterns = ["docs/**", "notebooks/*.ipynb"]
exclude_patterns = [".*", "docs/_build", "docs/_site"]
templates_path = ["docs/_site/templates"]  # autosummary looks from the root
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
    "sphinxcontrib.bibtex",
    "myst_nb",
    "examples",
    "public_names",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = 1200
nb_execution_show_tb = True
nb_merge_streams = True

default_role = "code"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
bibtex_bibfiles = ["reference/references.bib"]
copybutton_exclude = ".linenos, .gp, .go"

html_theme = "pydata_sphinx_theme"
html_title = "bayesgrass"
html_static_path = ["_site/static"]
html_extra_path = ["_site/root"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"docs/index": [], "docs/start": [], "docs/from-r": []}
html_theme_options = {"header_links_before_dropdown": 6, "navbar_align": "left"}
