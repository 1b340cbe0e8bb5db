"""Executed notebooks as HTML pages that need no network and run no script."""

import html
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from ivlib.files import atomic

POLICY = "default-src 'none'; img-src 'self' data:; media-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #222; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
a { color: #0173b2 } .anchor-link, .prompt { display: none } img { max-width: 100%; height: auto }
pre { font-size: 12px; line-height: 1.4; margin: 0; padding: .6rem; overflow-x: auto }
.input_area, .output_area { margin: .7rem 0; overflow-x: auto } .output_area pre { white-space: pre-wrap }
.output_error { border-left: 4px solid #d55e00 } math[display=block] { margin: 1rem 0 }
table { border-collapse: collapse; font-size: 14px } thead { border-bottom: 1px solid #222 }
th, td { padding: .25rem .7rem; text-align: left } tbody tr:nth-child(even) { background: #f5f5f5 }
.output_area table { font-size: 12px } .output_area :is(th, td) { padding: .25rem .3rem } /* so that Table II fits */
"""


def make_still(notebook: NotebookNode) -> None:
    """Take out of an executed notebook what means nothing without its kernel: widgets and progress bars."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)


def title(notebook: NotebookNode, default: str) -> str:
    """The notebook's first heading."""
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    heading = re.search(r"^# (.+)", prose, re.MULTILINE)
    return heading[1] if heading else default


def write_page(path: Path, notebook: NotebookNode) -> None:
    """Write a notebook as one file, with its equations in MathML."""
    body, _ = _Exporter(template_name="basic").from_notebook_node(notebook)
    _write(path, title(notebook, path.stem), f'<nav><a href="index.html">All notebooks</a></nav>{body}')


def write_index(path: Path, corpus: str, entries: Mapping[str, tuple[str, str]]) -> None:
    """Write the front page. `entries` gives a title and a remark for the name of each notebook."""
    rows = "".join(
        f'<tr><td><a href="{quote(name)}.html">{html.escape(heading)}</a></td><td>{html.escape(remark)}</td></tr>'
        for name, (heading, remark) in sorted(entries.items())
    )
    heading = "Utterance partitioning for i-vector speaker verification"
    _write(path, heading, f"<h1>{heading}</h1><p>Corpus: {html.escape(corpus)}</p><table>{rows}</table>")


def _write(path: Path, heading: str, body: str) -> None:
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{html.escape(heading)}</title>'
        f"<style>{HtmlFormatter().get_style_defs('.highlight')}{STYLE}</style>"
    )
    with atomic(path) as scratch:
        scratch.write_text(f'<!DOCTYPE html><html lang="en"><head>{head}</head><body>{body}</body></html>', "utf-8")


class _Renderer(IPythonRenderer):
    """Markdown with equations as MathML, and with links between notebooks led to their pages."""

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        # The converter knows neither \tag nor the environment `aligned`.
        body = re.sub(r"\\tag\{(.*?)\}", r"\\qquad\\text{(\1)}", body).replace("{aligned}", "{align*}")
        return convert(body, display="block")

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        return super().link(text, re.sub(r"^([^/]+)\.ipynb", r"\1.html", url), title)


class _Exporter(HTMLExporter):
    def markdown2html(self, source: str) -> str:  # type: ignore[override]
        return MarkdownWithMath(renderer=_Renderer(escape=False)).render(source)
