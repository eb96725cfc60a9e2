"""Run the examples of the Markdown pages, which stay plain Markdown in the repository.

A page's ``python`` and ``bash`` blocks run in order, in one kernel and an empty folder, and what
they print or draw appears under them. Blocks in other languages, such as ``sh``, are only shown.
"""

import re

BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOTEBOOK = """---
file_format: mystnb
kernelspec: {name: python3, display_name: Python, language: python}
---
"""
# As in a script: a block's last value is not echoed, and there are no progress bars.
AS_SCRIPT = """```{code-cell} python
:tags: [remove-cell]
import os

import rich.console

os.environ.pop("FORCE_COLOR", None)
rich.console._is_jupyter = lambda: False
get_ipython().ast_node_interactivity = "none"
```
"""


def as_cell(block):
    language, code = block.groups()
    if language == "python":
        return f"```{{code-cell}} python\n{code}```"
    return f"{block[0]}\n```{{code-cell}} python\n:tags: [remove-input]\n%%bash -e\n{code}```"


def make_notebook(app, page, source):
    if app.env.doc2path(page).suffix == ".md" and BLOCK.search(source[0]):
        source[0] = NOTEBOOK + AS_SCRIPT + BLOCK.sub(as_cell, source[0])


def setup(app):
    app.connect("source-read", make_notebook)
    return {"parallel_read_safe": True}
