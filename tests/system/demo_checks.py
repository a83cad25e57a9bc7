"""What any installation's demo must do."""

import json
import re

TASK = "/api/v1/challenges/amos/tasks/segmentation"


def assert_styled(site, path="/"):
    page = site.get(path).text
    assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page)
    assert "/static/site.css" in assets
    assert {site.get(asset).status_code for asset in [*assets, "/static/admin/css/base.css"]} == {200}


def assert_demo_works(site):
    site.printed("(The demo is ready)", seconds=180)
    logins = json.loads((site.data / "demo-accounts.json").read_text())
    assert {role: set(login) for role, login in logins.items()} == {
        role: {"username", "password", "token"} for role in ("participant", "organizer", "admin")
    }
    site.token = logins["participant"]["token"]
    rivals = site.get(f"{TASK}/leaderboard").json()["entries"]
    assert [entry["rank"] for entry in rivals] == [1, 2, 3, 4, 5]
    assert site.get(f"{TASK}/quota").json()["remaining"] == 5
    assert_styled(site, "/challenges/amos/tasks/segmentation/")

    outcome = site.outcome(site.submit(TASK, site.get(f"{TASK}/sample").content, "sample.zip"))
    assert (outcome["status"], outcome["problems"]) == ("scored", [])
    assert site.get(f"{TASK}/leaderboard").json()["entries"][-1]["submission"] == outcome["id"]

    for kind, metric in (("reports", "rouge_l"), ("vqa", "accuracy")):
        task = TASK.replace("segmentation", kind)
        assert len(site.get(f"{task}/leaderboard").json()["entries"]) == 3
        outcome = site.outcome(site.submit(task, site.get(f"{task}/sample").content, "sample.json"))
        assert (outcome["problems"], next(iter(outcome["metrics"]))) == ([], metric)
    assert "This demo ranks by ROUGE-L" in site.get("/challenges/amos/tasks/reports/").text
