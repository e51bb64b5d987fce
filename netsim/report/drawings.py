"""The plots that a study file declares."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from netsim.errors import InputError
from netsim.report import style
from netsim.report.charts import bar_figure, metric_figure, trace_pools
from netsim.report.comparison import method_name
from netsim.report.curves import curve_figure, draw_curve, rates_figure
from netsim.report.distributions import cdf_plot
from netsim.report.maps import map_figure
from netsim.report.tables import label_of
from netsim.study import Results, Study, Sweep
from netsim.study.results import labelled
from netsim.study.schema import Drawing


def draw_study(study: Study, sweep: Sweep, folder: Path, quick: bool = False) -> Iterator[Path]:
    """Draw each plot into `folder`, in place of an earlier one. A quick study's plots say what they are."""
    for name, drawing in study.figures.items():
        for unknown in set(drawing.y) - set(sweep.figures) if drawing.draw in ("lines", "bars") else ():
            raise study.fault(("figures", name, "y"), f"{unknown} is not one of: {', '.join(sweep.figures)}")
        try:
            figure = _figure(study, drawing, sweep)
            style.relabel(figure, drawing.x_label, drawing.y_label)
        except InputError as error:
            raise study.fault(("figures", name), str(error)) from None
        style.credit(figure, sweep.folder, f"sweep {sweep.manifest['name']}")
        title = "\n".join(filter(None, [drawing.title, "quick form: undertrained, few episodes" * quick]))
        yield style.save(figure, folder / name, force=True, title=title)


def _figure(study: Study, drawing: Drawing, sweep: Sweep) -> Figure:
    def wanted(label: str) -> bool:  # a method's name stands for all its variants
        methods = (name for name in study.controllers if f"{label}, ".startswith(f"{name}, "))
        return not drawing.controllers or max(methods, key=len) in drawing.controllers

    trainings = {label: folders for label, folders in sweep.trainings(drawing.where).items() if wanted(label)}
    if drawing.draw in ("curves", "rates") and not trainings:
        raise InputError("no point has the values in `where`")
    if drawing.draw == "curves":
        if untrained := [name for name in drawing.controllers if not study.controllers[name].train]:
            return _against_levels(drawing, trainings, sweep.at(drawing.where), untrained)
        return curve_figure(trainings, drawing.y, drawing.x, drawing.smooth)
    if drawing.draw == "rates":
        return rates_figure(trainings)
    results = sweep.at(drawing.where)
    rows = results.frame[results.frame["controller"].map(wanted).astype(bool)]
    if rows.empty:
        raise InputError("no point has the values in `where`")
    by = ["controller", *(key for key in results.keys if key != drawing.x and rows[key].nunique() > 1)]
    figures = drawing.y or ["sum_rate_bps"]
    if drawing.draw == "lines":
        return metric_figure(rows, str(drawing.x), figures[0], by, drawing.baseline, drawing.log)
    if drawing.draw == "bars":
        return bar_figure(rows, figures, by, drawing.baseline)
    if drawing.draw == "cdf":
        return cdf_plot(trace_pools(rows, sweep.folder, by), drawing.y)
    traces = {
        labelled(row["controller"], {key: row[key] for key in by[1:]}): sweep.folder / row["trace"]
        for _, row in rows.drop_duplicates(by).iterrows()
    }
    return map_figure(traces, walks_only=drawing.draw == "walks")


@style.styled()
def _against_levels(drawing: Drawing, trainings: dict[str, list[Path]], results: Results, levels: list[str]) -> Figure:
    """Learning curves, with the means of controllers that do not learn as dotted lines."""
    curves = drawing.y or ["evaluation/sum_rate_bps"]
    figure, grid = style.panels([2.1] * len(curves))
    for axes, curve in zip(grid, curves, strict=True):
        draw_curve(axes, trainings, curve, drawing.x, drawing.smooth)
        if (name := curve.rpartition("/")[2]) in results.figures:
            for index, level in enumerate(levels, len(trainings)):
                mean, label = results.estimate(level, name)[0], style.shown(method_name(results, level))
                axes.axhline(mean / label_of(name).scale, color=style.colour(index), linestyle=":", label=label)
    style.legend(figure)
    return figure
