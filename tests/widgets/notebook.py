"""A notebook of widgets, in a real JupyterLab."""

import re
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from tests import browser


@contextmanager
def notebook_of(page, *sources):
    """Yield a function that runs the cell with this index, and returns it."""

    def run(index):
        browser.run_cell(page, cell := page.locator(".jp-CodeCell").nth(index))
        expect(cell.locator(".jp-InputPrompt")).to_have_text(re.compile(r"\[\d+\]"))  # It takes the focus as it ends.
        return cell

    with browser.jupyterlab(Path.cwd()) as address:
        cells = [nbformat.v4.new_code_cell(source.strip()) for source in sources]
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), "widgets.ipynb")
        browser.open_notebook(page, address("widgets.ipynb"))
        run.server = address.server
        yield run


def button(cell, name):
    return cell.get_by_role("button", name=name, exact=True)


def press(cell, *names):
    """Each press waits until its button can be used."""
    for name in names:
        button(cell, name).click()


def restart_the_kernel(page):
    page.get_by_role("menuitem", name="Kernel").click()
    page.get_by_text("Restart Kernel…", exact=True).click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
