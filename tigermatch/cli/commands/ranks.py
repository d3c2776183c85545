from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tigermatch.cli import options as o
from tigermatch.cli.app import app
from tigermatch.errors import InputError

ranks = Typer(no_args_is_help=True, help="Search among rank lists.")
app.add_typer(ranks, name="ranks")

Index = Annotated[Path, Argument(metavar="INDEX", help="The folder of `ranks build`, or its file.")]


@o.command(ranks)
def build(
    source: Annotated[Path, Argument(metavar="LISTS", help="A table, or a PrefLib file.")],
    out: o.Out,
    config: o.Config = None,
    distance: Annotated[
        str | None, Option(metavar="NAME", help="kendall (default), or jaccard for plain sets.")
    ] = None,
    top: Annotated[int | None, Option(metavar="N", help="Keep each list's first N places.")] = None,
    shard_size: Annotated[int, Option(metavar="N", help="Lists in one tree at most.")] = 1 << 22,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Build an index of rank lists, and save it as index.npz."""
    from tigermatch.cli.recording import recording
    from tigermatch.io.rankings.for_index import read_first
    from tigermatch.rank_index.catalogue import Catalogue
    from tigermatch.rank_index.storage import NAME, locked, write_index
    from tigermatch.runtime.atomic import erase_drafts
    from tigermatch.runtime.progress import say

    with ExitStack() as held, recording(out, "ranks build", "csv", where, dry_run) as record:
        with record.stopwatch.stage("read"):
            form, given = read_first(
                record.executor, source, None, config, {"distance": distance, "top": top}
            )
            empty = Catalogue(form.coder, shard_size)
            settings = {"kendall": form.coder.settings.model_dump(), "shard_size": shard_size}
            record.depends_on([source], form.layout | settings)
        if dry_run:
            return record.facts()
        with record.stopwatch.stage("build"):
            catalogue = empty.with_lists(record.executor, given.ids, given.places)
        if (out / NAME).exists():  # an update under way would put the old index back
            held.enter_context(locked(out / NAME))
            erase_drafts(out / NAME)
        record.files["index"] = lambda path: write_index(path, catalogue, form.layout)
        record.summary.update(people=catalogue.size, items=form.coder.items)
    say(f"Indexed {catalogue.size:,} lists of {form.coder.items} items in {out / NAME}")
    return None


@o.command(ranks)
def query(
    index: Index,
    out: o.Out,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Ask with this person's list.")
    ] = None,
    typed: Annotated[
        list[str] | None, Option("--list", metavar="LIST", help='Ask with a list: "A > B = C".')
    ] = None,
    queries: Annotated[Path | None, Option(metavar="FILE", help="Ask with a file's lists.")] = None,
    everyone: Annotated[bool, Option("--all", help="Ask with every list in the index.")] = False,
    radius: Annotated[
        float | None, Option("--radius", "-r", metavar="R", help="The farthest, from 0 to 1.")
    ] = None,
    inner: Annotated[float | None, Option(metavar="R", help="The nearest, for a ring.")] = None,
    k: Annotated[int | None, Option("-k", metavar="K", help="Only the K nearest.")] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto, tree or scan.")] = "auto",
    config: o.Config = None,
    table_format: o.Format = o.TableFormat.csv,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Find the lists within a radius or a ring, or the nearest."""
    from tigermatch.cli.recording import recording
    from tigermatch.config import key_of
    from tigermatch.io.rankings.for_index import new_queries, opened
    from tigermatch.rank_index.catalogue import held_lists, wanted_of
    from tigermatch.rank_index.storage import index_file
    from tigermatch.report.neighbours import write_neighbours
    from tigermatch.runtime.progress import say

    if sum(map(bool, (ids, typed, queries, everyone))) != 1:
        raise InputError("Ask with one of --id, --list, --queries and --all.")
    if radius is None and k is None:
        raise InputError("Say how far to look: give --radius R, or -k K.")
    if key_of(config):
        raise InputError("A search of an index gives ids. Use a --config without `pseudonyms`.")
    totals: dict[str, int] = {}

    def write(path: Path) -> None:
        search = catalogue, names, asked, wanted, method
        totals.update(write_neighbours(record.executor, *search, path))

    with recording(out, "ranks query", table_format, where, dry_run) as record:
        with record.stopwatch.stage("read"):
            catalogue, form = opened(index)
            wanted = wanted_of(catalogue, 1 if radius is None else radius, inner, k, method)
            if typed:
                names, asked = new_queries(form.typed(typed))
            elif queries:
                names, asked = new_queries(
                    form.read(queries, str(queries), config, record.executor)
                )
            else:
                names, asked = held_lists(catalogue, ids or catalogue.active_ids())
            settings = {"radius": radius, "inner": inner, "k": k, "method": method}
            record.depends_on([index_file(index), queries, config], settings)
        if dry_run:
            return record.facts()
        # The search runs as its file is written, so that the neighbours are never all in memory.
        record.files["neighbours"] = write
        record.summary.update(people=catalogue.size, queries=len(names), found=totals)
    say(f"Queries: {len(names):,}. Neighbours: {totals['neighbours']:,}. Results are in {out}")
    return None


@o.command(ranks)
def update(
    index: Index,
    lists: Annotated[
        Path | None, Argument(metavar="[LISTS]", help="A table of new and changed lists.")
    ] = None,
    remove: Annotated[list[str] | None, Option(metavar="ID", help="Take this list out.")] = None,
    remove_all: Annotated[
        Path | None, Option(metavar="FILE", help="Take out the lists in this table's id column.")
    ] = None,
    compact: Annotated[
        bool, Option("--compact", help="Build anew, erasing removed and replaced lists.")
    ] = False,
    config: o.Config = None,
    where: o.Where = o.Where(),
) -> None:
    """Add, change or remove lists in a saved index."""
    from tigermatch.io.rankings.for_index import changing, ids_in, opened, updated
    from tigermatch.rank_index.catalogue import held_lists
    from tigermatch.rank_index.storage import save_index
    from tigermatch.runtime.executor import start_executor
    from tigermatch.runtime.progress import say

    if not (lists or remove or remove_all or compact):
        raise InputError("Nothing to do. Give a table of lists, --remove ID or --compact.")
    with changing(index) as file, start_executor(**asdict(where)) as executor:
        catalogue, form = opened(file)
        given = form.read(lists, str(lists), config, executor) if lists else None
        leaving = [*(remove or ()), *(ids_in(remove_all, form) if remove_all else ())]
        gone = held_lists(catalogue, leaving)[0]
        catalogue = (updated(executor, catalogue, given) if given else catalogue).without(gone)
        catalogue = catalogue.compacted(executor) if compact else catalogue
        save_index(file, catalogue, form.layout)
    inactive = catalogue.firsts[-1] - catalogue.size
    left = f" Old lists that stay in its file until --compact: {inactive:,}." if inactive else ""
    say(f"The index has {catalogue.size:,} lists.{left}")
