"""Sliders that redraw a figure from the data."""

import html
import io
import uuid
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr

import ipywidgets
from IPython.display import display
from ipywidgets import SelectionSlider
from matplotlib.figure import Figure

from ivlib.views import plots
from ivlib.views.report import show_picture


def slider(description: str, options: Iterable[float], value: float) -> SelectionSlider:
    """A slider that starts at `value`, which joins the options, and reports only when it is let go."""
    return SelectionSlider(
        description=description,
        options=sorted({*options, value}),
        value=value,
        continuous_update=False,
        style={"description_width": "8em"},
        layout={"width": "26em"},
    )


def partitions(value: int, options: Iterable[int] = (1, 2, 3, 4, 6, 8, 12, 16)) -> SelectionSlider:
    """N, the number of parts into which a recording is cut."""
    return slider("Partitions N", options, value)


def resamplings(value: int, options: Iterable[int] = range(9)) -> SelectionSlider:
    """R, the number of times that its frames are shuffled and cut. 0 turns UP-AVR off."""
    return slider("Resamplings R", options, value)


def sessions(value: int, options: Iterable[int] = range(2, 9)) -> SelectionSlider:
    """M, the number of training sessions of each speaker."""
    return slider("Sessions M", options, value)


def penalty(value: float, options: Iterable[float] = (0.001, 0.01, 0.1, 1, 10, 100)) -> SelectionSlider:
    """C, the SVM's penalty."""
    return slider("SVM penalty C", options, value)


def explore(draw: Callable[..., Figure], label: str, /, **sliders: SelectionSlider) -> None:
    """Show the sliders over the figure `draw(**their values)`, captioned with them and the corpus's `label`.

    The first figure is drawn at once, as ordinary output: a fault in `draw` fails a headless run, and a reader with no
    kernel sees a still. Later figures replace it. Later faults appear under the sliders, as does any progress bar.
    """
    place, status = uuid.uuid4().hex, ipywidgets.HTML(layout={"min_height": "2em"})

    def show(update: bool) -> None:
        figure = draw(**{name: control.value for name, control in sliders.items()})
        settings = ", ".join(f"{control.description} = {control.value:g}" for control in sliders.values())
        caption = f"{settings}. Corpus: {label}."
        plots.footer(figure, caption)
        show_picture(plots.png(figure), figure, caption, place, update)

    def redraw(change: object) -> None:
        progress = _Progress(status)
        progress.write("Computing")
        try:
            with redirect_stderr(progress):
                show(update=True)
            status.value = ""
        except Exception as error:  # Jupyter would hide it in its log
            status.value = f"<b>Not redrawn.</b> <code>{html.escape(f'{type(error).__name__}: {error}')}</code>"

    panel = ipywidgets.VBox([ipywidgets.HBox(list(sliders.values()), layout={"flex_flow": "row wrap"}), status])
    names = ", ".join(control.description for control in sliders.values())
    display(panel._repr_mimebundle_() | {"text/plain": f"Run this notebook in JupyterLab to move: {names}."}, raw=True)
    show(update=False)
    for control in sliders.values():
        control.observe(redraw, "value")


class _Progress(io.TextIOBase):
    """A stream that shows its latest line beside a busy bar."""

    def __init__(self, status: ipywidgets.HTML) -> None:
        self.status = status

    def write(self, text: str) -> int:
        if text.strip():
            self.status.value = f"<progress></progress> <code>{html.escape(text.strip().splitlines()[-1])}</code>"
        return len(text)
