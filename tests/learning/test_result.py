"""An `Evaluation` in a notebook: its table as HTML, and its plot."""

import io
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import tigermatch as tm
from tigermatch.synth.likes import LikesRecipe

ODD_NAME = r"_<b>$\mine$</b>"  # markup to a browser; to Matplotlib, a hidden label and a formula


@pytest.fixture(scope="module")
def evaluation():
    cohort = tm.read_cohort(LikesRecipe(people=30).true_factors())
    result = tm.evaluate(cohort, tm.match(cohort).pairs, solvers=(), resamples=100)
    names = {"factors": ODD_NAME}
    metrics, curve = result.metrics.replace({"model": names}), result.curve.rename(columns=names)
    return replace(result, metrics=metrics, curve=curve)


def test_the_html_shows_each_models_metrics_and_escapes_its_name(evaluation):
    html = evaluation._repr_html_()
    rows = [re.findall(r"<t[hd]>(.*?)</t[hd]>", row) for row in html.split("</tr>")[:-1]]
    (_, *metrics), *models = rows
    assert "<b>" not in html and [unescape(row[0]) for row in models] == [ODD_NAME, "chance"]
    shown = np.array([row[1:] for row in models], float)
    assert shown == pytest.approx(evaluation.table[metrics].to_numpy(), abs=5.1e-4)
    assert shown[1, metrics.index("auc")] == 0.5


def test_the_plot_draws_each_models_hit_curve(evaluation):
    axes = Figure().subplots()
    assert evaluation.plot(axes) is axes and axes.get_xscale() == "log"
    for line, (_, hits) in zip(axes.lines, evaluation.curve.items(), strict=True):
        assert np.array_equal(line.get_xydata(), hits.reset_index().to_numpy())
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [ODD_NAME, "chance"]
    axes.figure.savefig(io.BytesIO())  # fails if the name is read as a formula


def test_without_axes_the_plot_opens_a_figure_that_a_notebook_shows(evaluation):
    pyplot.switch_backend("agg")
    axes = evaluation.plot()
    assert axes.figure is pyplot.gcf() and len(axes.lines) == 2
    pyplot.close(axes.figure)
