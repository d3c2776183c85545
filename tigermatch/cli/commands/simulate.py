from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch.cli import options as o


@o.command()
def simulate(
    out: o.Out,
    source: Annotated[
        Path | None, Argument(metavar="[INPUT]", help="Factors. By default a synthetic market.")
    ] = None,
    repliers: Annotated[
        int | None, Option("--repliers", "-n", metavar="N", help="Who reply (default: 200).")
    ] = None,
    applicants: Annotated[
        int | None, Option(metavar="N", help="Who apply (default: 1.5 for each replier).")
    ] = None,
    crowding: Annotated[
        list[float] | None,
        Option(metavar="SHARE", help="How far tastes agree, 0 to 1 (default: 0.5). Repeatable."),
    ] = None,
    markets: Annotated[
        int | None, Option(metavar="N", help="Average over this many markets (default: 10).")
    ] = None,
    beta: Annotated[
        float | None,
        Option(metavar="B", help="The temperature (default: 1, or for INPUT as in `recommend`)."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same markets.")] = 0,
    config: o.Config = None,
    people: o.People = None,
    table_format: o.Format = o.TableFormat.csv,
    where: o.Where = o.Where(),
    dry_run: o.DryRun = False,
) -> o.Facts:
    """Work out the expected matches under each ranking, and plot them."""
    from tigermatch.cli.recording import recording
    from tigermatch.errors import InputError
    from tigermatch.io.cohort import load_cohort
    from tigermatch.io.likes.cohort import factors_file
    from tigermatch.market.simulation import Simulation, simulate_synthetic
    from tigermatch.report.simulation import plot_simulation
    from tigermatch.run import Run
    from tigermatch.runtime.progress import say

    if not source and (config or people):
        raise InputError("--config and --people go with factors. Name them as INPUT.")
    sizes = {"repliers": repliers, "applicants": applicants, "markets": markets}
    values = sizes | {"crowding": crowding or None, "beta": beta, "seed": seed}
    plan = Simulation.parse({name: v for name, v in values.items() if v is not None}, "simulate")
    with recording(out, "simulate", table_format, where, dry_run) as record:
        with record.stopwatch.stage("read"):
            cohort, inputs = None, []
            if source:
                cohort = load_cohort(
                    record.executor, source, config=config, people=people, model="factors"
                )
                named = config, cohort.config.people, cohort.config.exclude, *cohort.plan.files
                inputs = [factors_file(source) or source, *named]
            record.depends_on(inputs, plan.model_dump(mode="json"))
        run, sides = None, None
        if cohort is not None:
            run = Run(cohort, cohort.scoring({"seed": seed}), record.executor, record.stopwatch)
            sides = run.read_applications(plan)
        if dry_run:
            return record.facts()
        if run and sides:
            table, beta = run.simulate(sides, plan)
        else:
            with record.stopwatch.stage("simulate"):
                table, beta = simulate_synthetic(record.executor, plan)
        record.tables["expected_matches"], record.summary["beta"] = table, beta
        record.files["simulation"] = lambda path: plot_simulation(table, path)
    print(table.dropna(axis=1, how="all").to_string(index=False, float_format="{:.3f}".format))
    say(f"Results are in {out}")
    return None
