"""How every notebook begins: its parameters are checked, its study is opened, and ivlib's messages join its output."""

import logging
import os
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from IPython import get_ipython
lazy from tqdm.notebook import tqdm

from ivlib.errors import InputError, NotEnoughDataError, check_count
from ivlib.study import Study, open_study
from ivlib.system.runner import Runner, terminal_bar
from ivlib.views import widgets
from ivlib.views.folder import Folder, file_names
from ivlib.views.parameters import CHECKS, TERMINAL_BARS, checked, places_of
from ivlib.views.report import Report
from ivlib.views.words import for_notebooks

STUDY_PARAMETERS = (
    *("skip_bad", "test_everyone", "seed", "extractor_seed", "components", "rank"),
    *("n_partitions", "n_resamplings", "n_draws", "people"),
)
BEFORE = "_before_the_study"  # the variable that lists those which were there at the first start


def start(
    variables: dict[str, Any],
    writes: Iterable[str],
    recipe: str | None = None,
    change: Callable[[Study], Study] | None = None,
    needs_audio: str = "",
) -> tuple[Study, Report]:
    """The study that a notebook's parameters name, after any `change`, and the report of it. Give `globals()`.

    `writes` names the notebook's outputs, so that it stops before its work if one would replace a file of the user's.
    `needs_audio` names what stored vectors cannot give.

    From here on, an InputError stops the notebook with its message alone. So NotEnoughDataError is how a notebook
    says what the data lacks, and `ivlib study` then goes on to the next one.
    """
    speak_plainly()
    _set_aside_earlier_results(variables)
    widgets.retire()
    variables.update({name: checked(name, variables[name]) for name in CHECKS if name in variables})
    Folder(variables["out_dir"]).check(file_names(writes))
    settings = {name: variables[name] for name in STUDY_PARAMETERS if name in variables}
    settings |= places_of(variables)
    study = open_study(recipe=recipe, runner=Runner(bar=_bar), **settings)
    if settings.get("people"):
        check_count("people", settings["people"], 2, study.all_people)
    study = change(study) if change else study
    if needs_audio:
        study.need_audio(needs_audio)
    described = study.describe(parts="n_partitions" in settings, draws="n_draws" in settings)
    report = Report(variables["out_dir"], study.protocol.label, described, study.counts())
    report.note(f"Corpus: {report.label}. {study.protocol.about}", front="corpus", settings=report.caption("", ""))
    report.note("\n".join(study.protocol.notes))
    return study, report


def speak_plainly() -> None:
    """Show ivlib's warnings as notes, and its errors with no traceback."""
    log = logging.getLogger("ivlib")
    log.handlers = [*(handler for handler in log.handlers if not isinstance(handler, _Notes)), _Notes()]
    if shell := get_ipython():
        shell.set_custom_exc((InputError,), _show_message_alone)


def _set_aside_earlier_results(variables: dict[str, Any]) -> None:
    """Move what was made since the last start into the dict `earlier`.

    A cell that is then stopped or skipped leaves a missing name, not an old result to be saved under a new label.
    """
    before = variables.setdefault(BEFORE, {*variables, "earlier"})
    made = [
        name
        for name, value in variables.items()
        if name not in before and name not in CHECKS and name[0] != "_" and not callable(value)
        if not isinstance(value, ModuleType)
    ]
    if made:
        variables.setdefault("earlier", {}).update({name: variables.pop(name) for name in made})
        Report.note("The variables of the last run, and any that you added, are now in the dict `earlier`.")


def _bar(*given: Any, **options: Any) -> Any:
    """In JupyterLab, a bar is a widget that goes when it is done, since text there would leave a red band."""
    if TERMINAL_BARS in os.environ:
        return terminal_bar(*given, **options | {"disable": options.get("disable") or os.environ[TERMINAL_BARS] == "0"})
    if "JPY_SESSION_NAME" not in os.environ or sys.stderr.isatty():
        return terminal_bar(*given, **options)
    return tqdm(*given, leave=False, delay=1, **options | {"disable": bool(options.get("disable"))})


class _Notes(logging.Handler):
    """Shows each of ivlib's warnings once."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.shown:
            Report.note(for_notebooks(message))
        self.shown.add(message)


def _show_message_alone(shell: Any, kind: type, error: Exception, traceback: object, tb_offset: object = None) -> None:
    brief: Any = (NotEnoughDataError if isinstance(error, NotEnoughDataError) else InputError)(str(error))
    brief._render_traceback_ = lambda: [f"This notebook stops here: {for_notebooks(str(error))}"]
    shell.showtraceback((type(brief), brief, traceback))
