"""The commands that train: `train`, `demo` and `draw`."""

from __future__ import annotations

import os
import signal
from argparse import Namespace
from dataclasses import fields
from itertools import count
from typing import Any

from mlpcore.base.files import is_stream
from mlpcore.base.notes import say
from mlpcore.base.text import aligned, counted, printable
from mlpcore.cli.outputs import check_outputs
from mlpcore.cli.signals import exit_status, stops_as_interrupts
from mlpcore.cli.terminal import recall_card
from mlpcore.fitting import TrainingInterrupted, carry_out, fit, make_plan
from mlpcore.fitting.options import Options
from mlpcore.fitting.plan import Plan
from mlpcore.metrics.formatting import by_target, format_headline, split_remarks
from mlpcore.model.evaluation import Evaluation
from mlpcore.model.model import Model

DEMO_RECALLS = 3


def train(arguments: Namespace) -> int:
    _check_outputs(arguments, arguments.data)
    options = Options.of(**_options(arguments))
    targets = arguments.target or [None]
    plan = make_plan(arguments.data, targets if len(targets) > 1 else targets[0], options)
    model = None
    with stops_as_interrupts() as received:
        try:
            model = carry_out(plan, options, verbose=True)
            _save(model, arguments.output)
        except KeyboardInterrupt as interruption:
            if isinstance(interruption, TrainingInterrupted):
                _save_unfinished(interruption.model, arguments.output)
            elif model is not None and not is_stream(arguments.output):  # it came during the saving
                _save(model, arguments.output)
            return exit_status(received[0] if received else signal.SIGINT)
    evaluation, noun = model.held_out, "held-out row"
    if evaluation is None:
        assert isinstance(plan, Plan) and plan.all_rows is not None
        evaluation, noun = model.judge(plan.all_rows, threads=arguments.threads), "training row"
    _report(model, evaluation, counted(evaluation.metrics["rows"], noun), arguments.report)
    say(*split_remarks(evaluation.metrics))
    for name, own in by_target(evaluation.metrics):
        print(printable(f"On {counted(own['rows'], noun)}{name and f', for {name}'}: {format_headline(own)}"))
    if model.threshold is not None and model.labels is not None:
        for decisions in evaluation.decisions(model.targets):
            label = model.labels[decisions.target.positive or 0]
            say(f"What another --threshold for {label} would give on those rows:")
            say(*(f"  {line}" for line in aligned(decisions.table()).splitlines()))
    return 0


def demo(arguments: Namespace) -> None:
    _check_outputs(arguments)
    model = _demo_model(**_options(arguments))
    _save(model, arguments.output)
    evaluation = model.held_out
    assert evaluation is not None and evaluation.data.answers is not None and model.labels is not None
    data, rows = evaluation.data, counted(evaluation.metrics["rows"], "held-out digit")
    _report(model, evaluation, rows, arguments.report)
    for i in range(0, len(data.rows), -(-len(data.rows) // DEMO_RECALLS)):
        title = f"A held-out {evaluation.data.answers[i]}, read as"
        print(recall_card(title, data.picture(i), model.labels, evaluation.outputs[i]), end="\n\n")
    accuracy, (low, high) = evaluation.metrics["accuracy"], evaluation.metrics["intervals"]["accuracy"]
    print(f"Accuracy on {rows}: {accuracy:.1%} ({low:.1%} to {high:.1%} on fresh ones)")
    say("Try your own handwriting with: mlpcore draw")


def draw(arguments: Namespace) -> None:
    from mlpcore.draw import serve

    serve(_demo_model() if arguments.model is None else Model.load(arguments.model), port=arguments.port)


def _check_outputs(arguments: Namespace, *inputs: str) -> None:
    name = (arguments.output or "").lower()
    if name.endswith((".onnx", ".keras")):
        raise ValueError(f"to get {arguments.output}, save the model as a .mlp file, then run mlpcore export")
    check_outputs(model=arguments.output, report=arguments.report, inputs=inputs)


def _demo_model(**options: Any) -> Model:
    from mlpcore.images import load_digits

    return fit(*load_digits(), handwriting=True, verbose=True, **options)


def _options(arguments: Namespace) -> dict[str, Any]:
    return {
        field.name: getattr(arguments, field.name) for field in fields(Options) if field.name in arguments
    }


def _save(model: Model, path: str | None) -> None:
    if path is not None:
        model.save(path)
        say(f"Saved the model as {path}")


def _save_unfinished(model: Model, path: str) -> None:
    """Keep what was learned, but never in place of a file that may hold a finished model."""
    if is_stream(path) or not os.path.isfile(path):
        model.save(path)
        say(f"Interrupted. Saved the unfinished model as {path}")
        return
    stem, ending = os.path.splitext(path)
    names = (f"{stem}.interrupted{n if n > 1 else ''}{ending}" for n in count(1))
    spare = next(name for name in names if not os.path.lexists(name))
    model.save(spare)
    say(f"Interrupted. Left {path} as it was, and saved the unfinished model as {spare}")


def _report(model: Model, evaluation: Evaluation, rows: str, path: str | None) -> None:
    if path is not None:
        from mlpcore.report import write_report

        write_report(model, path, evaluation, measured_on=rows)
        say(f"Wrote the report to {path}")
