"""Executed notebooks as HTML pages that need no network and run no script."""

import html
import re
from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

from latex2mathml.converter import convert
from nbconvert.filters import strip_ansi
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

WIDGET = "application/vnd.jupyter.widget-view+json"
POLICY = "default-src 'none'; img-src 'self' data:; media-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #222; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
body { overflow-wrap: break-word } a { color: #0173b2 } .anchor-link { display: none }
img, audio { max-width: 100% } img { height: auto } h1 { line-height: 1.2 }
pre { font-size: 12px; line-height: 1.4; margin: 0; padding: .6rem; overflow-x: auto }
summary, .caption, .files { font-size: 13px; color: #555 } summary { cursor: pointer }
.caption, .files { margin: .3rem 0 }
.output, .prose, details { margin: .7rem 0; overflow-x: auto } .output pre { white-space: pre-wrap }
.error { border-left: 4px solid #d55e00 } math[display=block] { margin: 1rem 0; overflow-x: auto; padding: 2px 0 }
table { border-collapse: collapse; font-size: 14px } thead { border-bottom: 1px solid #222 }
th, td { padding: .25rem .7rem; text-align: left } tbody tr:nth-child(even) { background: #f5f5f5 }
.output table { font-size: 12px } .output :is(th, td) { padding: .25rem .3rem } /* so that Table II fits */
.prose table, .output table { display: block; overflow-x: auto }
"""


def make_still(notebook: NotebookNode) -> None:
    """Take out of an executed notebook what means nothing without its kernel: widgets and progress bars."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.get("data", {}).pop(WIDGET, None)


def title(notebook: NotebookNode, default: str) -> str:
    """The notebook's first heading."""
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    heading = re.search(r"^# (.+)", prose, re.MULTILINE)
    return heading[1] if heading else default


def outputs_of(notebook: NotebookNode) -> list[NotebookNode]:
    return [*cell.get("outputs", []) for cell in notebook.cells]


def marks_of(output: NotebookNode) -> dict:
    """What `Report` noted on an output."""
    return dict(output.get("metadata", {}).get("ivlib", {}))


def page(notebook: NotebookNode, name: str, settings: str, linkable: Collection[str]) -> bytes:
    """A notebook as one file, with its code folded away and its equations in MathML.

    A link to another notebook leads to its page if that is among the `linkable`, and is otherwise plain text.
    """
    markdown = MarkdownWithMath(renderer=_Renderer(linkable))
    parts = [
        f"<nav><a href='index.html'>The report's front page</a></nav><p class='caption'>{html.escape(settings)}</p>"
    ]
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            parts.append(f"<div class='prose'>{markdown.render(cell.source)}</div>")
        elif cell.cell_type == "code" and "injected-parameters" not in cell.metadata.get("tags", ()):
            summary = "Parameters, with their defaults" if "parameters" in cell.metadata.get("tags", ()) else "Code"
            code = highlight(cell.source, PythonLexer(), HtmlFormatter())
            parts += [f"<details><summary>{summary}</summary>{code}</details>", *map(output_html, cell.outputs)]
    return document(title(notebook, name), "".join(parts))


def output_html(output: NotebookNode) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        size = output.get("metadata", {}).get("image/png", {})
        width = f" width='{int(size['width'])}'" if "width" in size else ""
        description = html.escape(size.get("alt") or data.get("text/plain", ""))
        body = f"<img src='data:image/png;base64,{data['image/png']}' alt='{description}'{width}>"
        if caption := marks_of(output).get("caption"):
            body += f"<p class='caption'>{html.escape(caption)}</p>"
    elif markup := data.get("text/html") or data.get("image/svg+xml"):
        body = markup
    else:
        text = data.get("text/plain") or output.get("text") or strip_ansi("\n".join(output.get("traceback", [])))
        body = f"<pre>{html.escape(text)}</pre>"
    links = [
        f"<a href='{quote(file)}'>{Path(file).suffix[1:].upper()}</a>" for file in marks_of(output).get("files", ())
    ]
    files = f"<p class='files'>Download: {', '.join(links)}</p>" if links else ""
    return f"<div class='output{' error' if output.output_type == 'error' else ''}'>{body}{files}</div>"


def document(heading: str, body: str) -> bytes:
    """A whole page. A path in the home folder, as in a message about a bad file, is shown from "~"."""
    home = html.escape(str(Path.home()))
    if len(home) > 1:
        body = re.sub(rf"(?<![\w+/]){re.escape(home)}(?![\w+])", "~", body)
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>{html.escape(heading)}</title>'
        f"<style>{HtmlFormatter().get_style_defs('.highlight')}{STYLE}</style>"
    )
    return f'<!DOCTYPE html><html lang="en"><head>{head}</head><body>{body}</body></html>'.encode(errors="replace")


class _Renderer(IPythonRenderer):
    """Markdown with equations as MathML, and with links between notebooks led to their pages."""

    def __init__(self, linkable: Collection[str]) -> None:
        super().__init__(escape=False)
        self.linkable = linkable

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if not (other := re.fullmatch(r"([^/]+)\.ipynb(#.*)?", url)):
            return super().link(text, url, title)
        return super().link(text, f"{other[1]}.html{other[2] or ''}", title) if other[1] in self.linkable else text


def _mathml(latex: str, display: str) -> str:
    """The converter knows neither \\tag nor the environment `aligned`, and makes a letter bold only in braces."""
    latex = re.sub(r"\\tag\{(.*?)\}", r"\\qquad\\text{(\1)}", latex).replace("{aligned}", "{align*}")
    return convert(re.sub(r"\\mathbf +(\w)", r"\\mathbf{\1}", latex), display=display)
