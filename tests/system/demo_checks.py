"""What any installation's demo must do."""

import json
import re

TASK = "/api/v1/challenges/amos/tasks/segmentation"
SCREENING = "/api/v1/challenges/screening-demo/tasks/classification"
VIEWER = "/api/v1/challenges/dicom-viewers/tasks/viewer"
IMAGES = "/api/v1/challenges/medvqa-gi/tasks"


def assert_styled(site, path="/"):
    page = site.get(path).text
    assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page)
    assert "/static/css/site.css" in assets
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
    site.printed("(The classification task is ready)", seconds=180)
    entries = site.get(f"{SCREENING}/leaderboard?phase=validation").json()["entries"]
    verdicts = [entry["standing"]["verdict"] for entry in entries]
    assert (verdicts[:2], verdicts[3:]) == (["leads", "level"], ["behind"])
    assert len(site.get(f"{SCREENING}/leaderboard?phase=test&split=public").json()["entries"]) == 4 + 1
    assert site.get(f"{SCREENING}/leaderboard?phase=test&split=private").json()["entries"] == []
    assert site.get(f"{SCREENING}/quota?phase=test").json()["remaining"] == 6 - 3
    forum = site.get("/challenges/amos/forum/").text
    assert ("Welcome to the demo" in forum, "What if my model misses an organ?" in forum) == (True, True)
    assert "I will not pass the data on." in site.get("/challenges/screening-demo/agreement/").text
    assert site.get(f"{SCREENING}/sample?phase=validation").status_code == 200
    banners = re.findall(r'class="picture" src="([^"?]+)', site.get("/").text)
    assert [site.get(url).headers["Content-Type"] for url in banners] == ["image/jpeg"] * 4
    assert "<strong>generated</strong>" in site.get(SCREENING.removeprefix("/api/v1") + "/").text
    assert site.get(f"{IMAGES}/synthesis/quota").status_code in (200, 503)


def assert_viewer_tasks_work(site):
    site.printed("(The viewer tasks are ready)", seconds=600)
    site.token = json.loads((site.data / "demo-accounts.json").read_text())["participant"]["token"]
    entries = site.get(f"{VIEWER}/leaderboard").json()["entries"]
    assert [(entry["method"], entry["metrics"]["t19"]) for entry in entries] == [("Large model", 1)] * 2 + [
        ("Small model", 1)
    ]
    outcome = site.outcome(site.submit(VIEWER, site.get(f"{VIEWER}/sample").content, "sample.zip"), 300)
    assert site.get(f"{VIEWER}/leaderboard").json()["entries"][-1]["submission"] == outcome["id"]


def assert_image_tasks_work(site):
    site.printed("(The image tasks are ready)", seconds=900)
    site.token = json.loads((site.data / "demo-accounts.json").read_text())["participant"]["token"]
    for kind, metric in (("synthesis", "fd_dinov2_both"), ("prompts", "score")):
        task = f"{IMAGES}/{kind}"
        teams = [entry["team"]["name"] for entry in site.get(f"{task}/leaderboard").json()["entries"]]
        assert (len(teams), teams[-1]) == (3, "Simulated GAN")
        assert site.get(f"{task}/quota").json()["remaining"] == 5
        outcome = site.outcome(site.submit(task, site.get(f"{task}/sample").content, "sample.zip"), 300)
        assert (next(iter(outcome["metrics"])), outcome["metrics"]["copies"]) == (metric, 0)
        assert site.get(f"{task}/leaderboard").json()["entries"][-1]["submission"] == outcome["id"]
    assert site.django("held") == ["Simulated retriever"]
