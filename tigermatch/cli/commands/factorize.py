from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch.cli import options as o


@o.command()
def factorize(
    log: Annotated[Path, Argument(metavar="LOG", help="A table of from, to, outcome and time.")],
    out: o.Out,
    people: o.People = None,
    config: o.Config = None,
    sender: Annotated[str | None, Option("--from", metavar="COLUMN", help="Who decided.")] = None,
    receiver: Annotated[str | None, Option("--to", metavar="COLUMN", help="About whom.")] = None,
    outcome: Annotated[str | None, Option(metavar="COLUMN", help="Like or pass.")] = None,
    like_from: Annotated[
        float | None, Option(metavar="RATING", help="The least rating that is a like.")
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="When; the latest counts.")] = None,
    side: Annotated[
        str | None, Option(metavar="COLUMN", help="The sender's side or gender.")
    ] = None,
    receiver_side: Annotated[
        str | None, Option("--to-side", metavar="COLUMN", help="The receiver's side or gender.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave it unread. May be repeated.")
    ] = None,
    factors: Annotated[
        int | None, Option(metavar="D", help="In each direction (default: 16).")
    ] = None,
    iterations: Annotated[int | None, Option(metavar="N", help="Of ALS (default: 10).")] = None,
    confidence: Annotated[
        float | None, Option(help="In a decision, against 1 in silence (default: 40).")
    ] = None,
    regularization: Annotated[
        float | None, Option(help="Of ALS (default: by the density).")
    ] = None,
    one_population: Annotated[
        bool, Option("--one-population", help="Anyone may meet anyone: infer no sides.")
    ] = False,
    own: Annotated[
        Path | None, Option(metavar="FILE", help="Fit nothing: add the log to these factors.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Of the fit (default: 0).")] = None,
    table_format: o.Format = o.TableFormat.csv,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Fit factors to a log of likes and passes, as an input to recommend and match."""
    from tigermatch.cli.recording import recording
    from tigermatch.io.cohort import settings_of
    from tigermatch.io.likes.cohort import factors_file
    from tigermatch.io.likes.for_fit import read_likes, split_options
    from tigermatch.learning.likes.steps import factorize_likes
    from tigermatch.runtime.progress import say

    names = {"sender": sender, "receiver": receiver, "outcome": outcome, "time": time, "side": side}
    reading = {"receiver_side": receiver_side, "like_from": like_from, "ignore": ignore}
    fit = {"factors": factors, "iterations": iterations, "confidence": confidence, "seed": seed}
    more = {"regularization": regularization, "one_population": one_population}
    settings = settings_of(config, people)
    columns, als = split_options({**names, **reading, **fit, **more}, settings)
    with recording(out, "factorize", table_format, where, dry_run) as record:
        with record.stopwatch.stage("read"):
            likes, given = read_likes(record.executor, log, own, columns, als, settings)
            inputs = [log, settings.people, config, own and (factors_file(own) or own)]
            record.depends_on(inputs, columns.model_dump() | als.model_dump())
        if dry_run:
            return record.facts()
        found = factorize_likes(record.executor, record.stopwatch, likes, given, als)
        result, counts = found.factors, found.counts
        record.summary.update(found.summary())
        record.files["factors"] = result.save
        if result.held_out is not None:
            record.tables["held_out"] = result.held_out
    sides = "sides of {:,} and {:,}".format(*counts.sides) if counts.sides else "one population"
    say(
        f"Likes: {counts.likes:,}. Passes: {counts.passes:,}. "
        f"People: {len(result.ids):,}, in {sides}."
    )
    if result.held_out is not None:
        aucs = ", ".join(f"{row.model} {row.auc:.3f}" for row in result.held_out.itertuples())
        say(f"AUC on held-out decisions: {aucs}.")
    again = " Give recommend and match the same people and rules." if settings.people else ""
    say(f"The factors are in {out}. They hold who liked whom: keep them private.{again}")
    return None
