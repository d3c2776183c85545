"""What a batch script runs: FOLDER PROFILE workers|alone COMMAND..."""

import sys
from pathlib import Path

from tigermatch.runtime.slurm.folder import JobFolder
from tigermatch.runtime.slurm.job import Job
from tigermatch.runtime.slurm.profile import Profile

if __name__ == "__main__":
    folder, settings, mode, *command = sys.argv[1:]
    job = Job(Profile.model_validate_json(settings), JobFolder(Path(folder)))
    sys.exit(job.run(command, parallel=mode == "workers"))
