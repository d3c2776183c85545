"""Reads a cohort that has only people and their rules, for a user's own scorer."""

from tigermatch.cohort import Cohort
from tigermatch.config import Config
from tigermatch.data.evidence import NoEvidence
from tigermatch.io.assembly import assemble, needs_ids, read_roster
from tigermatch.io.tables.table import Source
from tigermatch.runtime.executor import Executor


def read_people_alone(source: Source, settings: Config, executor: Executor) -> Cohort:
    _, people = read_roster(source, settings, executor, needs_ids(settings))
    return assemble(people, NoEvidence(), settings)
