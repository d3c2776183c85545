"""The commands, their run folder and their schedulers."""

import gc
import json
import shutil
import stat
import subprocess
import sys
import urllib.error
import urllib.request

import pandas as pd
import pytest
from distributed import Client
from surveys import SEEKS, pairs_of, read_synthetic, synthetic_rows

import tigermatch as tm
from tigermatch.matching.greedy import stable_matching
from tigermatch.runtime import progress
from tigermatch.runtime.clusters import local_cluster
from tigermatch.runtime.executor import Executor
from tigermatch.runtime.folder import RunFolder
from tigermatch.runtime.schedulers import Cluster
from tigermatch.synth import cohort as synth
from tigermatch.text.files import encoding_of


@pytest.fixture
def inputs(triads):
    return triads / "export.csv", "--questions", triads / "questions.json"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_match_writes_its_files_for_their_owner_alone(cli, inputs, tmp_path):
    out = tmp_path / "run"
    result = cli("match", *inputs, "--out", out)
    assert (result.status, result.out) == (0, "")
    matches, unmatched = read(out / "matches.csv"), read(out / "unmatched.csv")
    assert matches.iloc[0].tolist() == ["0000007", "0000013", "67.769966"]
    assert (list(matches), list(unmatched)) == (["a", "b", "score"], ["id", "reason"])
    summary = json.loads((out / "summary.json").read_text())
    expected = {"format": 1, "people": 14, "pairs": 5, "blocking_pairs": 0, "checked": "all pairs"}
    assert summary.items() >= (expected | {"model": "baseline", "solver": "greedy"}).items()
    assert summary["match_rate"] == pytest.approx(10 / 14)
    assert summary["total_weight"] == pytest.approx(matches["score"].astype(float).sum())
    assert summary["settings"]["domains"]["Plans"] == 1
    assert summary["peak_memory_mb"] > 0 and {"read", "match", "audit"} <= summary["seconds"].keys()
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in (out, *out.iterdir()))


def test_results_carry_the_radius_of_a_model_that_has_one(cli, inputs, tmp_path):
    cli("match", *inputs, "--model", "pam", "--out", tmp_path)
    cli("recommend", *inputs, "--model", "pam", "--tiers", "-k", 13, "--out", tmp_path)
    listed, matches = read(tmp_path / "recommendations.csv"), read(tmp_path / "matches.csv")
    assert list(listed) == ["id", "rank", "candidate", "score", "radius", "tier"]
    both = matches.merge(listed, left_on=["a", "b"], right_on=["id", "candidate"])
    assert len(both) == len(matches) and both["radius_x"].equals(both["radius_y"])


def test_a_new_run_replaces_only_its_own_earlier_files(cli, inputs, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cli("match", *inputs, "--out", tmp_path)
    cli("recommend", *inputs, "--out", tmp_path)
    cli("match", *inputs, "--format", "parquet", "--out", tmp_path)
    names = {name for name in contents(tmp_path) if not name.startswith(("summary", "report"))}
    assert names == {
        "notes.txt",
        "matches.parquet",
        "unmatched.parquet",
        "recommendations.csv",
        "no_candidates.csv",
    }


@pytest.mark.parametrize("name", ["matches.csv", "summary.json"])
def test_a_users_own_file_is_never_overwritten(cli, inputs, tmp_path, name):
    (tmp_path / name).write_text("mine")
    result = cli("match", *inputs, "--out", tmp_path)
    assert result.status == 2 and name in result.err
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize(
    "wrong",
    [
        ("--model", "none"),
        ("--solver", "none"),
        ("--workers", 0),
        ("--seed", -1),
        ("--config", "none"),
    ],
)
def test_a_failed_run_leaves_earlier_results_as_they_were(cli, inputs, tmp_path, wrong):
    cli("match", *inputs, "--out", tmp_path)
    before = contents(tmp_path)
    result = cli("match", *inputs, *wrong, "--out", tmp_path)
    assert result.status == 2 and len(result.err.splitlines()) == 1
    assert contents(tmp_path) == before


def test_a_full_disk_is_an_error_that_loses_nothing(cli, inputs, tmp_path, monkeypatch):
    cli("match", *inputs, "--out", tmp_path)
    before = contents(tmp_path)

    def write_half(table, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tigermatch.cli.recording.write_table", write_half)
    result = cli("match", *inputs, "--seed", 1, "--out", tmp_path)
    assert result.status == 2 and "No space left" in result.err
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("people", "settings", "reason"),
    [
        (1, {}, "nobody else takes part"),
        (4, {"min_score": 100, "mandatory": "weight"}, "no candidate scores above min_score"),
        (4, {"min_overlap": 49}, "too few answers"),
        (4, {"rule": [SEEKS]}, "the seeks rule on gender rules out everyone"),
    ],
)
def test_a_cohort_with_no_eligible_pair_is_a_valid_run(tmp_path, people, settings, reason):
    rows = synthetic_rows(people).assign(gender="woman", seeking="man")
    cohort = read_synthetic(rows, tmp_path, **settings)
    matching = tm.match(cohort)
    assert matching.pairs.empty and matching.stable and tm.recommend(cohort).empty
    assert matching.unmatched["reason"].tolist() == [reason] * people


def test_one_person_gets_result_files(cli, triads, tmp_path):
    shutil.copy(triads / "questions.json", tmp_path)
    read(triads / "export.csv").head(1).to_csv(tmp_path / "one.csv", index=False)
    for command in ("match", "recommend"):
        args = tmp_path / "one.csv", "--questions", tmp_path / "questions.json"
        assert cli(command, *args, "--out", tmp_path / "run").status == 0
    assert (tmp_path / "run" / "matches.csv").read_text() == "a,b,score\n"
    assert read(tmp_path / "run" / "no_candidates.csv").equals(
        read(tmp_path / "run" / "unmatched.csv")
    )


def test_ids_stay_text_in_a_spreadsheet(cli, triads, tmp_path):
    rows = read(triads / "export.csv")
    odd = ["=1+1", "@x", "-cmd", '"a",b', "NA", "+4412", "é\nz"]
    rows.loc[: len(odd) - 1, "participantId"] = odd
    rows.to_csv(tmp_path / "odd.csv", index=False)
    cli("match", tmp_path / "odd.csv", "--questions", triads / "questions.json", "--out", tmp_path)
    matches = read(tmp_path / "matches.csv")
    written = {*matches["a"], *matches["b"], *read(tmp_path / "unmatched.csv")["id"]}
    assert written >= {"'=1+1", "'@x", "'-cmd", *odd[3:]}


def test_a_synthetic_cohort_is_seeded_and_written_in_parts(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(synth, "PART", 250)
    for name, seed in (("one", 1), ("same", 1), ("other", 2)):
        cli("synth", "cohort", "-n", 600, "--seed", seed, "--out", tmp_path / name)
    one, same, other = (
        contents(tmp_path / name / "export.csv") for name in ("one", "same", "other")
    )
    assert len(one) == 3 and one == same != other
    cohort = tm.read_cohort(
        tmp_path / "one" / "export.csv", config=tmp_path / "one" / "tigermatch.toml"
    )
    assert (len(cohort), len(cohort.answers.questions)) == (600, 48)
    assert 0.03 < 1 - cohort.answers.answered().mean() < 0.05
    scores, couples = tm.score_matrix(cohort), read(tmp_path / "one" / "couples.csv")
    a, b = (cohort.ids.get_indexer(couples[f"partner_{side}_id"]) for side in "ab")
    assert len(couples) == 60 and cohort.rules[0].allows(a, b).all()
    assert pd.Series(scores.to_numpy()[a, b]).mean() > scores.mean().mean() + 10


def test_a_log_shows_the_time_left(capsys, monkeypatch):
    clock = iter([0, 10, 40])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with progress.progress_bar("match", 8, True) as advance:
        advance(1)
        advance(1)
    assert capsys.readouterr().err == "match: 25%, 0:03:00 left\n"


def test_help_does_not_load_the_executor():
    code = "import sys, tigermatch.cli as c\ntry: c.main()\nfinally: print(*sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", code, "--help"], capture_output=True, text=True
    ).stdout.split()
    assert "recommend" in words and not {"numba", "pandas", "dask"} & set(words)


def test_help_says_where_to_start_and_leaves_nothing_outside_its_panels(cli):
    text = " ".join(cli("--help").out.split())
    assert text.index("tigermatch demo") < text.index("Start here") < text.index("Research")
    assert "─ Commands ─" not in text
    usual, _, large = cli("match", "--help").out.partition("Large runs and clusters")
    assert "--config" in usual and "--solver" in usual and "--workers" not in usual
    assert "--workers" in large and "--scheduler" in large


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as own:
        yield own


@pytest.mark.parametrize(
    ("shape", "model"),
    [("alike", "baseline"), ("typical", "pam"), ("typical", "kernel"), ("typical", "merged")],
)
@pytest.mark.slow
def test_workers_give_the_same_results_as_threads(client, tmp_path, shape, model):
    cohort = read_synthetic(synthetic_rows(3200, shape), tmp_path, model=model)
    pd.testing.assert_frame_equal(tm.recommend(cohort, client=client), tm.recommend(cohort))
    pool = cohort.pool(cohort.config)
    remote, local = (
        stable_matching(executor, pool)
        for executor in (Executor(Cluster(client), block=900), Executor())
    )
    assert set(map(frozenset, remote[0])) == set(map(frozenset, local[0]))


@pytest.mark.slow
def test_the_workers_option_gives_the_same_pairs(cli, tmp_path):
    cli("synth", "cohort", "-n", 2500, "--out", tmp_path)
    args = tmp_path / "export.csv", "--questions", tmp_path / "questions.json"
    assert cli("match", *args, "--workers", 2, "--out", tmp_path / "run").status == 0
    expected = tm.match(tm.read_cohort(args[0], args[2]), threads=1).pairs
    assert pairs_of(read(tmp_path / "run" / "matches.csv")) == pairs_of(expected)


def test_our_cluster_refuses_strangers_and_serves_no_pages(client):
    address = client.scheduler.address
    assert address.startswith("tls://127.0.0.1:")
    with pytest.raises(OSError):
        Client(address.replace("tls", "tcp"), timeout=1, set_as_default=False)
    gc.collect()  # a failed client can block the start of the next
    servers = [
        client.cluster.scheduler.http_server.address,
        client.cluster.scheduler.http_server.port,
    ]
    workers = client.run(
        lambda dask_worker: [dask_worker.http_server.address, dask_worker.http_server.port]
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for host, port in [servers, *workers.values()]:
        assert host == "127.0.0.1"
        for page in ("info/main/workers.html", "json/identity.json", "metrics", "health"):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                direct.open(f"http://{host}:{port}/{page}", timeout=5)


def test_typed_lists_may_differ_in_length(cli, tmp_path):
    (tmp_path / "lists.csv").write_text("id,first,second,third\na,b\nb,c,a\nc,d,b,a\nd,c\n")
    assert cli("solve", tmp_path / "lists.csv", "--out", tmp_path).status == 0
    assert pairs_of(read(tmp_path / "matches.csv")) == {frozenset("ab"), frozenset("cd")}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_papers_export_reads_alike_in_the_usual_encodings(triads, tmp_path, encoding):
    text = (triads / "export.csv").read_text(encoding="utf-8").replace("0000010", "crème")
    (tmp_path / "export.csv").write_text(text, encoding=encoding)
    cohort = tm.read_cohort(tmp_path / "export.csv", triads / "questions.json")
    assert tm.score_matrix(cohort).loc["crème", "0000009"] == pytest.approx(61.4023, abs=1e-4)


def test_a_tiny_file_of_symbols_is_utf8():
    assert encoding_of("a\n→\n".encode(), "tiny.csv") == "utf-8"


def test_commands_that_overlap_in_one_folder_keep_each_others_record(cli, inputs, tmp_path):
    slow = RunFolder(tmp_path, "recommend", "csv")
    cli("match", *inputs, "--out", tmp_path)
    with slow.writing({}) as paths:
        paths["recommendations"].write_text("id\n")
    assert cli("match", *inputs, "--out", tmp_path).status == 0


def test_synth_spares_an_edited_config(cli, tmp_path):
    again = "synth", "cohort", "-n", 5, "--out", tmp_path
    assert cli(*again).status == cli(*again).status == 0
    (tmp_path / "tigermatch.toml").write_text("seed = 1")
    assert cli(*again).status == 2 and (tmp_path / "tigermatch.toml").read_text() == "seed = 1"
