"""The environment in which Slurm's commands are called.

Each of them takes options from variables. Those may be a site's defaults, a user's taste in
listings, or what a surrounding job says of itself. Only the first kind is wanted.
"""

import os
import re

from tigermatch.runtime.slurm.profile import Options

_SLURMS = re.compile(r"(SLURMD?|SALLOC|SBATCH|SCANCEL|SCONTROL|SINFO|SQUEUE|SRUN)_")
_ACCESS = re.compile(r"SLURM_(CONF|CONF_SERVER|JWT|SACK_\w+)")  # how to reach the controller
_DEFAULTS = re.compile(r"SBATCH_\w+|SLURM_(CLUSTERS|HINT)")  # what sbatch reads
# As defaults these would make sbatch block, run the job many times or take its messages elsewhere.
_NO_DEFAULT = ("wait", "array", "error")
# The variable of --some-option is SBATCH_SOME_OPTION, but for these.
_IRREGULAR = {
    "array": ["SBATCH_ARRAY_INX"],
    "bb": ["SBATCH_BURST_BUFFER"],
    "clusters": ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"],
    "cpu-freq": ["SBATCH_CPU_FREQ_REQ"],
    "hint": ["SBATCH_HINT", "SLURM_HINT"],
    "mem": ["SBATCH_MEM_PER_NODE"],
    "switches": ["SBATCH_REQ_SWITCH", "SBATCH_WAIT4SWITCH"],
    "time": ["SBATCH_TIMELIMIT"],
    "verbose": ["SBATCH_DEBUG"],
}
# Options that decide one thing, so that to give one is to refuse the others.
_ALTERNATIVES = (
    {"mem", "mem-per-cpu", "mem-per-gpu"},
    {"requeue", "no-requeue"},
    {"exclusive", "oversubscribe"},
    {"cpus-per-task", "cpus-per-gpu"},
    {"core-spec", "thread-spec"},
)


def plain() -> dict[str, str]:
    """With no variable that gives one of Slurm's commands an option."""
    return {
        name: value
        for name, value in os.environ.items()
        if _ACCESS.fullmatch(name) or not _SLURMS.match(name)
    }


def for_sbatch(directives: Options) -> dict[str, str]:
    """With the defaults for whatever the directives neither give nor drop.

    A variable would beat a #SBATCH line. And the job inherits this environment, so its `srun` would
    take the variables of a surrounding job for its own.
    """
    given = {option for option, value in directives.items() if value is not False}
    decided = {*directives, *_NO_DEFAULT}.union(*(same for same in _ALTERNATIVES if same & given))
    beaten = {variable for option in decided for variable in _variables(option)}
    defaults = filter(_DEFAULTS.fullmatch, os.environ.keys() - beaten)
    return plain() | {name: os.environ[name] for name in defaults}


def for_srun() -> dict[str, str]:
    """The job's own, less the choice of clusters: a step runs where its job does."""
    return {name: value for name, value in os.environ.items() if name not in _variables("clusters")}


def _variables(option: str) -> list[str]:
    return _IRREGULAR.get(option, ["SBATCH_" + option.upper().replace("-", "_")])
