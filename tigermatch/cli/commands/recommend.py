from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from tigermatch.cli import options as o


@o.command()
def recommend(
    given: o.CohortArguments,
    k: Annotated[int, Option("-k", metavar="K", help="Candidates for each person.")] = 10,
    tiers: Annotated[
        bool, Option("--tiers", help="Group candidates too close to tell apart.")
    ] = False,
    balance: Annotated[
        bool, Option("--balance", help="Spread attention: rank by the market's equilibrium.")
    ] = False,
    beta: Annotated[
        float | None,
        Option(metavar="B", help="The temperature. A lower one spreads attention further."),
    ] = None,
    equilibrium: Annotated[
        Path | None,
        Option(metavar="DIR", help="Start from this balanced run, or serve --only from it."),
    ] = None,
    only: Annotated[
        Path | None, Option(metavar="FILE", help="Make lists for these ids alone.")
    ] = None,
) -> o.Facts:
    """List each person's best eligible candidates."""
    from tigermatch.cli.recording import recorded_run
    from tigermatch.market.exposure import in_words
    from tigermatch.market.saved import equilibrium_file
    from tigermatch.report.candidate_mail import (
        owners_and_candidates,
        recommendation_mails,
        will_mail_lists,
    )
    from tigermatch.runtime.progress import note, say

    saved = equilibrium and equilibrium_file(equilibrium)
    # An equilibrium inside --out is only a start, which this run overwrites. So it is no input.
    renewed = saved and not only and saved.parent.resolve() == given.out.resolve()
    inputs = only, None if renewed else saved
    changes = {"on": balance or bool(saved) or beta is not None or None, "beta": beta}
    with recorded_run(given, "recommend", *inputs, balance=changes) as (run, record):
        request = run.read_list_request(k, tiers, only, saved)
        mailing = will_mail_lists(run.cohort, request.k, request.only)
        if mailing and not (mailing := record.folder.may_write("mail")):
            note(
                f"No mails are written, since {given.out} holds a round or another mail.csv. "
                "Choose another --out to get them."
            )
        if given.dry_run:
            return record.facts()
        found = run.recommend(request)
        table, alone = found.table, run.why_no_list(found)
        record.tables["no_candidates"] = alone
        record.files["recommendations"] = partial(table.write, run.executor)
        record.summary.update(people=len(run.cohort), k=k, recommendations=table.rows)
        record.summary.update(found.summary())
        if mailing:
            with record.stopwatch.stage("mail"):
                lists = table.lists.owner, owners_and_candidates(table.lists)
                record.tables["mail"] = recommendation_mails(run.cohort, *lists)
        if found.equilibrium:
            record.tables["single_chances"] = found.equilibrium.singles
            record.files["equilibrium"] = found.equilibrium.save
    nobody = f" With nobody whom they may meet: {len(alone):,}." * bool(len(alone))
    say(f"{table.rows:,} suggestions for {found.people - len(alone):,} people.{nobody}")
    if found.exposure:
        say(in_words(found.exposure))
    if found.accuracy:
        say(found.accuracy.in_words())
    say(f"Results are in {given.out}")
    return None
