"""Edmonds' blossom algorithm, by rustworkx, started from known prices.

rustworkx starts everyone at the same price and takes no others. But a matching weighs the sum of
all prices, less the slack of its pairs and the prices of its singles. Asked for the perfect
matching of least slack, rustworkx in effect starts from our prices, and has little left to do.
"""

import numpy as np
from numpy.typing import NDArray

from tigermatch.solvers.edges import Edges

_BITS = 36  # rustworkx takes whole numbers: slack is rounded to this many bits of the top weight


def blossom(edges: Edges, prices: NDArray[np.float64], may_be_single: NDArray[np.bool_]) -> Edges:
    """The heaviest matching within `edges` among those that pair everyone else. One must exist."""
    import rustworkx

    edges, n = edges.plus(), len(prices)
    if not edges.size:
        return edges
    paired = np.union1d(edges.a, edges.b)
    optional = paired[may_be_single[paired]]
    # A path of stand-ins, two beside each person who may be single, can take any set of them.
    path = n + np.arange(2 * len(optional) + len(paired) % 2)
    a = np.concatenate([edges.a, optional.repeat(2), path[:-1]])
    b = np.concatenate([edges.b, path[: 2 * len(optional)], path[1:]])
    slack = np.concatenate([edges.slack(prices), prices[optional].repeat(2), 0 * path[1:]])
    whole = np.ldexp(slack, _BITS - np.frexp(edges.weight.max())[1]).round().astype(np.int64)
    nodes, ends = np.unique(np.stack([a, b]), return_inverse=True)
    graph: rustworkx.PyGraph = rustworkx.PyGraph()
    graph.add_nodes_from(range(len(nodes)))
    graph.add_edges_from(zip(*ends.tolist(), (whole.max() + 1 - whole).tolist(), strict=True))
    found = rustworkx.max_weight_matching(graph, max_cardinality=True, weight_fn=int)
    a, b = nodes[np.array(sorted(map(sorted, found)))].T
    return edges.between(a[b < n], b[b < n])
