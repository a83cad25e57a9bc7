"""`medalist rank` on wide tables and tables with regions, with weights, tie-breaks and directions."""

import numpy as np
import pytest

from challenge.cli.result_csv import write_csv
from tests.evaluation.ranking.test_ranking import column, command, ranked
from tests.support.files import nifti, write, write_folder
from tests.support.scoring import rubric_of, score

AUTOPET = "team,dice,fpv,fnv\nA,.8,3,3\nB,.7,2,2\nC,.6,1,4\n"
AUTOPET_METRICS = "--metric dice --metric fpv --metric fnv --lower fpv --lower fnv"
KITS = """team,case,region,dice,nsd
A,1,kidney,1.00,.70
A,1,tumour,.70,.70
B,1,kidney,.91,.80
B,1,tumour,.75,.80
"""


@pytest.fixture
def file(tmp_path):
    return lambda text: write(tmp_path / "scores.csv", text.encode())


def scores(path, options):
    return column(ranked(path, *options.split()), "score")


def test_a_wins_the_autopet_like_table(file):
    options = (
        f"{AUTOPET_METRICS} --weight dice=1/2 --weight fpv=0.25 --weight FNV=.25 --tie-break dice".split()
    )
    found = ranked(file(AUTOPET), *options)["ranking"]
    assert [(row["name"], row["rank"], row["score"], row["tie_break"]) for row in found] == [
        ("A", 1, 1.75, "dice"),
        ("B", 2, 1.75, "dice"),
        ("C", 3, 2.5, None),
    ]
    printed = command(file(AUTOPET), *options).stdout
    assert "The rank of A was decided by the tie-break dice." in printed
    assert "Ranked on dice (higher is better, weight 0.5), fpv (lower is better, weight 0.25)" in printed
    assert column(ranked(file(AUTOPET), *AUTOPET_METRICS.split()), "rank") == {"B": 1, "A": 2, "C": 3}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (KITS, "--metric dice --metric nsd --tie-break dice:tumour"),
        (
            "Team;Dice;NSD;Tumour Dice\nA;0,85;0,7;0,7\nB;0,83;0,8;0,75\n",
            "--metric dice --metric nsd --tie-break tumour-dice",
        ),
        (
            "team,dice,nsd,dice:tumour\nA,.85,.7,.7\nB,.83,.8,.75\n",
            "--metric dice --metric nsd --tie-break dice:tumour",
        ),
        (
            "team,case,task,value\nA,1,dice,.85\nA,1,nsd,.7\nA,1,tumour,.7\nB,1,dice,.83\nB,1,nsd,.8\nB,1,tumour,.75\n",
            "--task dice --task nsd --tie-break tumour",
        ),
        (
            "team,case,region,metric,value\nA,1,k,dice,1\nA,1,t,dice,.7\nA,1,k,nsd,.7\nB,1,k,dice,.91\nB,1,t,dice,.75\nB,1,k,nsd,.8\n",
            "--tie-break dice:t",
        ),
    ],
)
def test_b_wins_the_kits_like_table_in_every_layout(file, text, options):
    found = ranked(file(text), *options.split())
    assert (column(found, "rank"), column(found, "score")) == ({"B": 1, "A": 2}, {"B": 1.5, "A": 1.5})


def test_an_empty_cell_does_not_apply_and_a_missing_row_gets_the_worst_value(file):
    # Case 2 has no lesion, and so no Dice. B did not deliver case 3.
    path = file("team,case,dice,fpv\nA,1,.8,1\nA,2,,2\nA,3,.4,3\nB,1,.9,1\nB,2,NA,5\n")
    assert scores(path, "--metric dice") == pytest.approx({"A": 0.6, "B": 0.45})
    assert scores(path, "--metric fpv --lower fpv --worst fpv=30") == {"A": 2, "B": 12}
    refused = command(path, "--metric", "dice", "--metric", "fpv", "--lower", "fpv")
    assert (refused.exit_code, "Give --worst fpv=VALUE" in refused.stderr) == (2, True)
    assert "1 case with no value of fpv (the first is B, 3)" in refused.stderr


def test_an_empty_cell_beside_a_rivals_value_gets_a_note_and_can_count_as_missing(file):
    path = file("team,case,dice\nA,1,.5\nA,2,\nA,3,\nB,1,.5\nB,2,.25\nB,3,\n")
    assert "dice has 1 empty cell where another team has a value" in command(path).stderr
    assert scores(path, "") == {"A": 0.5, "B": 0.375}
    assert scores(path, "--empty-is-missing") == {"B": 0.375, "A": 0.25}


def test_a_team_without_a_metric_is_last_in_it_and_gets_a_note(file):
    path, options = file("team,dice,nsd\nA,,.9\nB,.1,.8\nC,.2,.7\n"), "--metric dice --metric nsd"
    assert scores(path, options) == {"A": (3 + 1) / 2, "B": 2, "C": 2}
    assert "dice has no value for A" in command(path, *options.split()).stderr


def test_regions_are_averaged_in_either_order_unless_a_row_gives_the_cases_value(file):
    text = "team,case,region,dice\nA,1,x,1\nA,1,y,.5\nA,2,x,0\nA,2,y,\n"
    assert scores(file(text), "") == {"A": (0.75 + 0) / 2}
    assert scores(file(text), "--average cases-first") == {"A": (0.5 + 0.5) / 2}
    assert scores(file(f"{text}A,1,,.25\nA,2,,0\n"), "") == {"A": 0.125}


def test_each_task_has_its_own_direction_worst_value_and_weight(file):
    path = file("task,team,case,value\nx,A,1,3\nx,A,2,3\nx,B,1,9\ny,A,1,1\ny,B,1,2\ny,B,2,2\n")
    found = ranked(path, "--lower", "y", "--worst", "y=10", "--worst", "x=1")
    assert column(found["tasks"]["x"], "score") == {"B": 5, "A": 3}
    assert column(found["tasks"]["y"], "score") == {"B": 2, "A": 5.5}
    assert scores(path, "--lower y --worst y=2 --worst 1 --weight y=3") == {
        "A": (2 + 3 * 1) / 4,
        "B": (1 + 3 * 2) / 4,
    }


def test_as_in_the_decathlon_a_task_counts_once_however_many_regions_it_has(file):
    rows = "liver,A,organ,.9\nliver,A,tumour,.6\nliver,B,organ,.8\nliver,B,tumour,.5\n"
    rows += "lung,A,tumour,.1\nlung,B,tumour,.2"
    assert scores(file(f"task,team,region,dice\n{rows}\n"), "--rank-within region") == {"A": 1.5, "B": 1.5}


def test_ranks_within_subgroups_are_averaged(file):
    rows = "A,1,x,.9\nA,2,Y,.1\nA,3,z,.1\nB,1,x,.1\nB,2,y,.2\nB,3,z,.2\n"
    path = file(f"team,case,Centre,dice\n{rows}")
    assert scores(path, "--rank-within centre") == pytest.approx({"B": 4 / 3, "A": 5 / 3})


def test_ranks_are_combined_within_each_case_and_a_missing_case_is_last(file):
    path = file(f"{KITS}A,2,kidney,0,0\nA,2,tumour,0,0\n")
    options = "--metric dice --metric nsd --scheme rank-then-mean --rank-within region --combine-per-case"
    assert scores(path, options) == {"A": (7 / 4 + 1) / 2, "B": (5 / 4 + 2) / 2}


def test_a_region_that_only_one_team_invents_is_not_ranked(file):
    path = file("team,case,region,dice\nA,1,x,.9\nA,1,y,\nB,1,x,.8\nB,1,y,0\n")
    assert scores(path, "--rank-within region") == {"A": 1, "B": 2}
    assert "of dice on y, so it is not ranked there" in command(path, "--rank-within", "region").stderr
    assert "cannot break ties" in command(path, "--tie-break", "dice:y").stderr


def test_a_long_tables_other_columns_are_remarks_unless_they_tell_rows_apart(file):
    assert scores(file("team,region,case,value\nA,Asia,1,1\nB,Europe,1,.5\n"), "") == {"A": 1, "B": 0.5}


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (AUTOPET, "", "has the columns dice, fpv, fnv. Name each one to rank on"),
        (AUTOPET, "--metric dise", "has no metric dise"),
        (AUTOPET, "--metric dice --metric fpv", "give --lower fpv if lower is better"),
        (AUTOPET, "--metric dice --lower dise", "--lower names dise"),
        (AUTOPET, "--metric dice --lower dice --higher Dice", "Keep one"),
        (AUTOPET, "--metric dice --weight fpv=2", "--weight names fpv"),
        (AUTOPET, "--metric dice --weight dice=0", "from 0.001 to 1000"),
        (AUTOPET, "--metric dice --weight dice=1/0", "finite number"),
        (AUTOPET, "--metric dice --scheme rank-then-mean", "has no column `case`"),
        (AUTOPET, "--metric dice --rank-within region", "has no region on which every team"),
        (AUTOPET, "--metric dice --rank-within centre", "has no column centre"),
        (KITS, "--metric dice --tie-break dice:tumor", "regions are: kidney, tumour"),
        (KITS, "--metric dice --combine-per-case", "Add --scheme rank-then-mean"),
        (f"{AUTOPET}Total,2.1,6,9\n", "--metric dice", "line 5, is named Total, like a summary"),
        ("team,case,dice\nA,1,1\nA,average,1\n", "", "line 3, is named average"),
        ("team,patient,dice\nA,1,1\nA,2,1\n", "--metric dice", "line 3, gives A again"),
        ("team,case,dice,nsd\nA,1,1,\n", "--metric dice --metric nsd", "no value to rank on for nsd"),
        (
            "team,case,site,dice\nA,1,x,1\nB,1,y,1\n",
            "--rank-within site",
            "gives case 1 the site y, but an earlier row x",
        ),
        ("team,case,site,dice\nA,1,,1\n", "--rank-within site", "line 2, has no site"),
        ("team,task,dice\nA,x,1\nA,y,1\n", "--tie-break dice", "could mean any of x/dice, y/dice"),
    ],
)
def test_options_that_do_not_fit_the_table_are_refused(file, text, options, words):
    done = command(file(text), *options.split())
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr


def test_the_tables_of_medalist_score_rank_as_a_site_does_with_empty_cases_and_any_grouping(tmp_path, file):
    def folder(name, **cases):
        maps = {
            f"{case}.nii": nifti(np.array(labels, np.uint8)[:, None, None]) for case, labels in cases.items()
        }
        return write_folder(tmp_path / name, maps)

    truth = folder("truth", a=[1, 1, 1], b=[0, 0, 0], c=[0, 0, 0])
    sent = {
        "A": folder("A", a=[1, 0, 0], b=[0, 0, 0], c=[0, 0, 0]),
        "B": folder("B", a=[1, 1, 1], b=[1, 0, 0], c=[0, 0, 0]),
    }
    groups = [{"grouping": "task", "name": "one", "match": "a"}, {"grouping": "task", "name": "other"}]
    rows = []
    for team, predictions in sent.items():
        write_csv(
            score(predictions, truth, groups=groups, pictures=0),
            rubric_of(truth).metrics,
            tmp_path / "one.csv",
        )
        header, *lines = (tmp_path / "one.csv").read_text().splitlines()
        rows += [f"{team},{line}" for line in lines]
    table = file("\n".join([f"team,{header}", *rows]))
    assert scores(table, "--metric dice") == pytest.approx({"A": (0.5 + 1 + 1) / 3, "B": (1 + 0 + 1) / 3})


def test_a_sites_export_with_weights_is_refused(file):
    table = file("team,case,unit,weight,score\nA,1,1,1,0.6\nA,2,2,0,0\nB,1,1,1,0.5\nB,2,2,0,1\n")
    done = command(table, "--metric", "score")
    assert done.exit_code == 2
    assert "its own weight or unit" in " ".join(done.output.split())
