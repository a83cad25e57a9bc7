"""An organizer and two participants take the wrong turns of a first challenge, from an empty site."""

import pytest
from playwright.sync_api import expect

from tests.support.files import write, zipped
from tests.system.browser.test_whole_challenge import click, leaderboard_rows, liver
from tests.system.browsing import look, sign_up, upload

SPLITS = b"id,split\namos_0001,public\namos_0002,private\n"


@pytest.mark.long
@pytest.mark.parametrize("site", ["embedded"], indirect=True)
def test_wrong_turns_lose_and_leak_nothing(site, new_page, tmp_path):
    def maps(name, start, **more):
        files = {f"amos_000{n}.nii": liver(start, start + 10) for n in (1, 2)}
        return write(tmp_path / name, zipped(files | more))

    site.start()
    olga, manage = new_page(), f"{site.url}/challenges/liver/manage/"
    olga.goto(site.printed(r"first admin at (\S+)"))
    sign_up(olga, "olga", "Make the admin")

    # The only admin unticks her own Superuser.
    olga.goto(f"{site.url}/admin/challenge/user/1/change/")
    olga.uncheck("[name=is_superuser]")
    olga.click("[name=_save]")
    expect(olga.locator(".errorlist")).to_contain_text("admin")
    look(olga, "last-admin")

    olga.goto(f"{site.url}/new/")
    olga.fill("[name=title]", "Liver 2027")
    olga.fill("[name=slug]", "liver")
    olga.check("[value=amos]")
    click(olga, "Create the draft")
    for task in ("Report generation", "Visual question answering"):
        olga.get_by_role("heading", name=task).get_by_role("link", name="Edit").click()
        click(olga, "Delete this task")
    click(olga, "Upload ground truth")
    olga.set_input_files("[name=file]", maps("truth.zip", 10, **{"splits.csv": SPLITS}))
    click(olga, "Validate")
    expect(olga.locator("#summary")).to_contain_text("1 in public, 1 in private")

    # One corrected file, without the tick box.
    olga.set_input_files("[name=file]", write(tmp_path / "amos_0002.nii", liver(10, 20)))
    click(olga, "Validate")
    expect(olga.locator("#rescore")).to_contain_text("1 of the 2 cases would be dropped: amos_0001")
    look(olga, "one-file")
    click(olga, "Switch to the new scores")  # The browser asks for the tick.
    expect(olga.locator("#confirm-1")).to_be_focused()
    click(olga, "Overview")
    expect(olga.locator("#checklist")).to_contain_text("the submissions have been re-scored")
    look(olga, "overview-waiting")
    olga.get_by_role("link", name="the submissions have been re-scored").click()
    click(olga, "Cancel the re-score")
    expect(olga.locator("#summary")).to_contain_text("1 in public, 1 in private")
    click(olga, "Overview")
    click(olga, "Publish")

    # Bob has a score when he accepts Ann's invitation. Eight of ten voxels overlap.
    task, people = f"{site.url}/challenges/liver/tasks/segmentation/?phase=validation", {}
    for name, start in (("ann", 14), ("bob", 12)):
        people[name] = page = new_page()
        page.goto(f"{site.url}/accounts/signup/?next=/challenges/liver/")
        sign_up(page, name, "Sign up")
        page.check("[name=accept]")
        click(page, "Join")
        page.goto(task)
        upload(page, maps(f"{name}.zip", start))
        expect(page.locator("#status")).to_contain_text("scored")
    ann, bob = people.values()
    ann.goto(f"{site.url}/challenges/liver/team/")
    for who, answer in (("ann", "You cannot invite yourself"), ("bob", "bob is invited")):
        ann.fill("[name=who]", who)
        click(ann, "Invite")
        expect(ann.locator("main")).to_contain_text(answer)
    bob.goto(f"{site.url}/challenges/liver/")
    look(bob, "invited")
    click(bob, "Accept")
    look(bob, "merged-team")
    bob.goto(task)
    expect(leaderboard_rows(bob)).to_have_count(1)
    expect(leaderboard_rows(bob)).to_contain_text("0.8000")
    look(bob, "merged-task")

    # More feedback needs a confirmation.
    olga.goto(manage)
    click(olga, "Validation")
    phase_page = olga.url
    click(olga, "Dates, quotas and feedback")
    olga.select_option("[name=feedback]", "cases")
    click(olga, "Save")
    look(olga, "confirm")
    olga.get_by_label("teams see their scores per case").check()
    click(olga, "Save")
    expect(olga.locator(".note.success")).to_have_text("Saved.")

    # She changes her mind after the preview.
    olga.goto(f"{phase_page}ranking/")
    olga.check("[value=median-then-rank]")
    click(olga, "Preview")
    olga.check("[value=rank-then-mean]")
    click(olga, "Rank it this way")
    expect(olga.locator("main")).to_contain_text("its effect on the leaderboard is not what you previewed")
    look(olga, "ranking")

    # An early reveal, a citation, and next year.
    olga.goto(phase_page)
    olga.get_by_text("Reveal now anyway").click()
    olga.get_by_label("Reason, for the leaderboard's history").fill("The workshop is today.")
    look(olga, "phase")
    click(olga, "Override and reveal")
    bob.goto(task)
    expect(bob.locator("main")).to_contain_text("when the reveal ended it")
    click(bob, "Cite the final ranking")
    olga.goto(manage)
    click(olga, "Make it a draft again")
    expect(olga.locator(".crumbs")).to_contain_text("draft")
    bob.reload()
    expect(bob.locator(".leaderboard")).to_contain_text("0.8000")
    click(olga, "Copy as a new challenge")
    olga.fill("[name=slug]", "liver")
    click(olga, "Create the copy")
    expect(olga.locator(".errorlist")).to_contain_text("already exists")
    look(olga, "copy")
    olga.fill("[name=slug]", "liver-2028")
    click(olga, "Create the copy")
    expect(olga.locator("main")).to_contain_text("The challenge was copied, and this is the new draft")
    expect(olga.locator(".row .badge")).to_have_count(0)

    olga.goto(f"{site.url}/admin/challenge/snapshot/")
    olga.check("[name=_selected_action]")
    olga.select_option("[name=action]", "withdraw")
    click(olga, "Go")
    olga.fill("[name=reason]", "It was only a rehearsal.")
    look(olga, "withdraw")
    click(olga, "Withdraw them")
    expect(olga.locator(".messagelist")).to_contain_text("Withdrew 1 snapshot")
    assert bob.reload().status == 410
    expect(bob.locator("main")).to_contain_text("It was only a rehearsal.")
    look(bob, "withdrawn")
    olga.goto(f"{manage}audit/")
    look(olga, "audit")
