"""What a batch script runs: FOLDER PROFILE workers|alone COMMAND..."""

import sys
from pathlib import Path

from tigermatch.slurm.folder import JobFolder
from tigermatch.slurm.job import Job
from tigermatch.slurm.profile import Profile

if __name__ == "__main__":
    folder, settings, mode, *command = sys.argv[1:]
    job = Job(Profile.model_validate_json(settings), JobFolder(Path(folder)))
    sys.exit(job.run(command, parallel=mode == "workers"))
