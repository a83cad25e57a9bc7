"""A re-score under fire: uploads arrive, a reader polls, its worker is killed, and the switch is undone."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.files import write
from tests.support.servers import wait_for
from tests.system.faults.test_faults import Gate

TRUTH_PAGE = "/challenges/c/manage/phases/1/truth/"
FIRST, SECOND = 0, 10_000  # The references of the two protocols.


class Organizer:
    def __init__(self, site):
        site.django("add_organizer", "a phrase")
        self.client = httpx.Client(base_url=site.url, trust_env=False, timeout=60)
        self.client.get("/accounts/login/")
        assert self.post("/accounts/login/", login="olga", password="a phrase")

    def post(self, url, files=None, **fields):
        token = {"csrfmiddlewaretoken": self.client.cookies["csrftoken"]}
        response = self.client.post(url, data=fields | token, files=files)
        assert response.status_code in (302, 409), response.text
        return response.status_code == 302

    def switch(self, rescore):
        """It is refused whenever an upload has just come. The pause keeps within the page's rate limit."""

        def look_and_switch():
            shown = re.search(r'name="previewed" value="(\w+)"', self.client.get(TRUTH_PAGE).text)
            return shown and self.post(f"{TRUTH_PAGE}switch/", id=rescore, previewed=shown[1])

        wait_for(look_and_switch, seconds=120, pause=0.55, what="the switch")


@pytest.mark.long
def test_no_answer_mixes_two_protocols_and_no_upload_is_lost_or_charged_twice(site, tmp_path):
    truth = write(tmp_path / "references.csv", b"id,value\na,%d\n" % FIRST)
    task = site.start().add_task("gap", truth, quota=1_000)
    tokens, olga, gate = site.django("add_teams", 4), Organizer(site), Gate(tmp_path / "gate")
    first = site.get(f"{task}/leaderboard").json()["protocol"]
    gate.open()
    sent = {site.submit(task, gate.run): (site.token, 7)}
    site.outcome(*sent)
    gate.path.unlink()  # So the re-score will be caught in the middle of that run.
    over = threading.Event()

    def upload():
        for count in range(300):
            if over.wait(0.5):
                return
            # Each team keeps to its own hundred. If ranks moved twice a second, no preview would hold.
            turn, team = divmod(count, len(tokens))
            number = 100 * (team + 1) + turn
            token, file = tokens[team], {"file": ("run.txt", b"%d" % number)}
            response = site.request("POST", f"{task}/submissions", token=token, files=file)
            assert response.status_code == 201
            sent[response.json()["id"]] = token, number

    def poll():
        boards, pages = [], []
        while not over.wait(0.05) and len(boards) < 5_000:
            boards.append(site.get(f"{task}/leaderboard").json())
            pages.append(site.get("/challenges/c/tasks/t/").text)
        return boards, pages

    with ThreadPoolExecutor(2) as pool:
        uploads, polls = pool.submit(upload), pool.submit(poll)
        try:
            wait_for(lambda: len(sent) > 6, what="uploads")
            corrected = {"file": ("references.csv", b"id,value\na,%d\n" % SECOND)}
            assert olga.post(f"{TRUTH_PAGE}upload/", reason="Wrong.", files=corrected)
            gate.entered(2)
            site.worker("cpu").kill()
            gate.entered(3)
            gate.open()
            olga.switch(1)
            time.sleep(1.5)
            assert olga.post(f"{TRUTH_PAGE}go-back/", id=first, reason="Right after all.")
            olga.switch(2)
            time.sleep(1)
        finally:
            over.set()
        uploads.result()
        boards, pages = polls.result()

    protocols = [board["protocol"] for board in boards]
    assert protocols[0] == protocols[-1] == first
    assert len(set(protocols)) == 2
    for board in boards:
        reference = FIRST if board["protocol"] == first else SECOND
        gaps = [entry["metrics"]["gap"] for entry in board["entries"]]
        assert gaps == [abs(sent[entry["submission"]][1] - reference) for entry in board["entries"]]
    for page in pages:
        far = {float(gap) > 5_000 for gap in re.findall(r'class="score drawn">\s*([\d.]+)<', page)}
        assert far == {f"<code>{first[:8]}</code>" not in page}

    for submission, (token, number) in sent.items():
        site.token = token
        assert site.outcome(submission)["metrics"] == {"gap": number}
    assert site.django("charges") == dict.fromkeys(sent, "charged")
    for token in tokens:
        used = sum(sender == token for sender, _ in sent.values())
        assert site.request("GET", f"{task}/quota", token=token).json()["remaining"] == 1_000 - used
