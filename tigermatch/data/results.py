"""What a solver returns, and the equilibrium of a dense market."""

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tigermatch.data.pseudonyms import result_order
from tigermatch.errors import InputError, quoted

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

    from tigermatch.data.groupings import Grouping

_ROWS_SHOWN = 10
Ends = tuple[NDArray[np.int32], NDArray[np.int32]]


@dataclass(frozen=True)
class Matching:
    """Pairs, the people left over, and the audit of both.

    `blocking_pairs` is counted, never assumed. `checked` says over what: all pairs, or a
    sample of people against everyone. `details` holds what only some solvers report, such as the
    `status` and `gap` of an optimisation. Over several rounds, `pairs` also has each one's `round`
    and `table`, and `timetable` has everyone's `schedules`.
    """

    pairs: pd.DataFrame = field(repr=False)  # a, b, score
    unmatched: pd.DataFrame = field(repr=False)  # id, reason
    people: int
    solver: str
    blocking_pairs: int
    checked: Literal["all pairs", "sample"]
    details: dict[str, Any] = field(default_factory=dict)
    changes: pd.DataFrame | None = field(default=None, repr=False)  # after a repair
    timetable: "Grouping | None" = field(default=None, repr=False)
    # Of an audited matching: a, b, rule, for each rule that a pair breaks.
    broken: pd.DataFrame | None = field(default=None, repr=False)
    # After a repair, the ids of those whom the earlier run left out, if that is known.
    left_out_before: pd.Index | None = field(default=None, repr=False)
    mailed_before: bool = field(default=True, repr=False)  # False if that run held back its mails
    # From `solve`, for each of two sides in words: how many it has, and how many have no partner.
    sides: dict[str, tuple[int, int]] = field(default_factory=dict, repr=False)

    @property
    def stable(self) -> bool | None:
        """None if only a sample was checked, and it held no blocking pair."""
        if self.blocking_pairs:
            return False
        return True if self.checked == "all pairs" else None

    @property
    def match_rate(self) -> float:
        return 1 - len(self.unmatched) / self.people

    @property
    def total_weight(self) -> float:
        return float(self.pairs["score"].sum())

    @property
    def odd_cycles(self) -> list[list[Any]]:
        """The odd cycles that rule out a stable matching. The first person of each is single."""
        return self.details.get("odd_cycles", [])

    def summary(self) -> dict[str, Any]:
        """The figures of the result, as `summary.json` gives them."""
        return {
            "people": self.people,
            "pairs": len(self.pairs),
            "match_rate": self.match_rate,
            "total_weight": self.total_weight,
            "blocking_pairs": self.blocking_pairs,
            "checked": self.checked,
            "solver": self.solver,
            **self.details,
        }

    def to_networkx(self) -> "nx.Graph":
        """The matching as a graph.

        Returns
        -------
        networkx.Graph
            A node for each person, and an edge for each pair. An edge has the columns of `pairs`
            as attributes, and its score as `weight` too. An unmatched person has a `reason`.
        """
        import networkx as nx

        edges = self.pairs.drop(columns=["a", "b"]).assign(weight=self.pairs["score"])
        graph = nx.Graph(solver=self.solver)
        ends = self.pairs["a"].tolist(), self.pairs["b"].tolist()
        graph.add_edges_from(zip(*ends, edges.to_dict("records"), strict=True))
        reasons = self.unmatched[["reason"]].to_dict("records")
        graph.add_nodes_from(zip(self.unmatched["id"].tolist(), reasons, strict=True))
        return graph

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw a histogram of the pairs' scores.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        scores = self.pairs["score"].to_numpy(float)
        labels = {"xlabel": "Score of the pair", "ylabel": "Pairs"}
        return histogram(ax, scores[np.isfinite(scores)], title=self._counts(), **labels)

    def __repr__(self) -> str:
        return f"<Matching by {self.solver}: {self._counts()}, {self._stability()}>"

    def _repr_html_(self) -> str:
        tables = {"Pairs": self.pairs, "Unmatched": self.unmatched, "Changes": self.changes}
        tables["Broken rules"] = self.broken
        return notebook_html(
            f"Matching by {self.solver}", f"{self._counts()}, {self._stability()}", tables
        )

    def _counts(self) -> str:
        pairs = counted(len(self.pairs), "pair")
        return f"{pairs}, {len(self.unmatched):,} of {self.people:,} people unmatched"

    def _stability(self) -> str:
        if self.stable:
            return "stable"
        in_sample = " in a sample" * (self.checked == "sample")
        return counted(self.blocking_pairs, "blocking pair") + in_sample


@dataclass(frozen=True)
class Equilibrium:
    """The Choo-Siow equilibrium of dense utilities: μ[x, y] = K[x, y]·u[x]·v[y].

    `residual` is the greatest |marginal / capacity − 1| of these very arrays. `single_x` and
    `single_y` are the chances that a place stays empty. `transfers[x, y]` is what x pays y, and
    NaN for a pair that cannot form.
    """

    mu: NDArray[np.float64] = field(repr=False)
    u: NDArray[np.float64] = field(repr=False)
    v: NDArray[np.float64] = field(repr=False)
    single_x: NDArray[np.float64] = field(repr=False)
    single_y: NDArray[np.float64] = field(repr=False)
    transfers: NDArray[np.float64] = field(repr=False)
    converged: bool
    residual: float
    sweeps: int

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the expected matches `mu` as a heat map.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax = axes_or_new(ax)
        ax.figure.colorbar(ax.imshow(self.mu, aspect="auto", vmin=0), ax=ax, label="μ[x, y]")
        ax.set(xlabel="y", ylabel="x", title="Expected matches")
        ax.locator_params(integer=True)
        return ax

    def __repr__(self) -> str:
        return f"<Equilibrium: {self._state()}>"

    def _repr_html_(self) -> str:
        mu = pd.DataFrame(self.mu, copy=False).rename_axis(index="x", columns="y")
        return notebook_html(
            "Equilibrium", self._state(), {"Expected matches (mu)": mu}, index=True
        )

    def _state(self) -> str:
        size, sweeps = "{:,} × {:,}".format(*self.mu.shape), counted(self.sweeps, "sweep")
        outcome = "converged" if self.converged else "not converged"
        return f"{size}, {outcome} after {sweeps}, residual {self.residual:.1e}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def histogram(ax: "Axes | None", values: NDArray[np.float64], **labels: str) -> "Axes":
    ax = axes_or_new(ax)
    ax.hist(values, bins="sturges", edgecolor="white")
    ax.set(**labels)
    ax.locator_params(axis="y", integer=True)
    return ax


def axes_or_new(given: "Axes | None") -> "Axes":
    if given is not None:
        return given
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def notebook_html(
    title: str, summary: str, tables: dict[str, pd.DataFrame | None], index: bool = False
) -> str:
    """A result for a notebook: one line, and the first and last rows of each table that has any."""
    parts = [f"<p><strong>{escape(title)}</strong>: {escape(summary)}</p>"]
    for name, table in tables.items():
        if table is not None and len(table):
            rows = table.to_html(
                index=index, max_rows=_ROWS_SHOWN, max_cols=_ROWS_SHOWN, border=0, escape=True
            )
            parts.append(f"<details open><summary>{name}</summary>{rows}</details>")
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def pairs_table(
    ids: pd.Index,
    a: NDArray[np.int32],
    b: NDArray[np.int32],
    scores: NDArray[np.floating],
    **more: NDArray[np.floating],
) -> pd.DataFrame:
    """Best first, each pair with its lesser id first, so that the input's row order is lost."""
    one, other = ids.take(a), ids.take(b)
    swap = one > other
    numbers = {name: values.astype(float) for name, values in {"score": scores, **more}.items()}
    table = pd.DataFrame({"a": one.where(~swap, other), "b": other.where(~swap, one), **numbers})
    return table.sort_values(["score", "a", "b"], ascending=[False, True, True], ignore_index=True)


def reasons_table(
    ids: pd.Index, people: NDArray[np.int32], reasons: NDArray[np.object_]
) -> pd.DataFrame:
    order = result_order(named := ids.take(people))
    return pd.DataFrame({"id": named[order], "reason": pd.Index(reasons[order], dtype=str)})


def matched_pairs(ids: pd.Index, matching: Matching) -> Ends:
    """The two people of each row of `matching.pairs`."""
    if not isinstance(matching, Matching):
        raise InputError("Expected a Matching. Give what tigermatch.match(...) returned.")
    a, b = (positions_in(ids, matching.pairs[end]) for end in "ab")
    return a, b


def positions_in(ids: pd.Index, named: pd.Series) -> NDArray[np.int32]:
    """The people that a column of a result names."""
    people = ids.get_indexer(pd.Index(named)).astype(np.int32)
    if (people < 0).any():
        raise InputError(
            f"The matching names {quoted(named.iloc[people.argmin()])}, who is not in the cohort. "
            "Give the cohort that was matched."
        )
    return people
