"""The memory that is free to a process, on a made-up tree of cgroups."""

import numpy as np
import pytest

import tigermatch as tm
from tigermatch.runtime import memory


@pytest.mark.parametrize(
    ("controller", "limit", "held", "none"),
    [("", "memory.max", "anon", "max"), ("memory", "memory.limit_in_bytes", "total_rss", 2**63)],
)
def test_the_limit_of_a_job_binds_its_steps(tmp_path, monkeypatch, controller, limit, held, none):
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", membership := tmp_path / "cgroup")
    assert memory.free_memory() > 9000
    membership.write_text(f"3:cpu,cpuacct:/\n0:{controller}:/job/step/unmounted\n")
    for name, most in (("job", 9000), ("job/step", none)):
        (group := tmp_path / controller / name).mkdir(parents=True)
        (group / limit).write_text(f"{most}\n")
        (group / "memory.stat").write_text(f"file 5000\n{held} 2000\n")
    assert memory.free_memory() == 7000
    with pytest.raises(tm.InputError, match="are free"):
        tm.equilibrium(np.zeros((1000, 1000)))
