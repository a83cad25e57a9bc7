"""The URLs of a challenge's public pages: its front page, its tasks and one's own team."""

from django.urls import path

from challenge.web.challenges import (
    calendar_file,
    front_page,
    materials,
    pages,
    papers_page,
    pictures,
    task_page,
    team_page,
)

CHALLENGE = "challenges/<slug:challenge>/"
TEAM = f"{CHALLENGE}team/"
TASK = f"{CHALLENGE}tasks/<slug:task>/"

urlpatterns = [
    path(CHALLENGE, front_page.challenge_page, name="challenge"),
    path(f"{CHALLENGE}calendar.ics", calendar_file.calendar_file, name="calendar"),
    path(f"{CHALLENGE}join/", front_page.join, name="join"),
    path(f"{CHALLENGE}invitation/claim/", front_page.claim_invitation, name="invitation-claim"),
    path(f"{CHALLENGE}invitation/accept/", front_page.accept_invitation, name="invitation-accept"),
    path(f"{CHALLENGE}invitation/decline/", front_page.decline_invitation, name="invitation-decline"),
    path(f"{CHALLENGE}pages/<slug:page>/", pages.markdown_page, name="page"),
    path(f"{CHALLENGE}pictures/<str:picture>", pictures.picture, name="picture"),
    path(TEAM, team_page.team_page, name="team"),
    path(f"{TEAM}invite/", team_page.invite, name="team-invite"),
    path(f"{TEAM}withdraw-invitation/", team_page.withdraw_invitation, name="team-withdraw-invitation"),
    path(f"{TEAM}rename/", team_page.rename, name="team-rename"),
    path(f"{TEAM}leave/", team_page.leave, name="team-leave"),
    path(f"{TEAM}papers/", papers_page.papers_page, name="papers"),
    path(f"{TEAM}papers/send/", papers_page.send, name="paper-send"),
    path("papers/<uuid:paper>/", papers_page.paper_file, name="paper-file"),
    path(TASK, task_page.task_page, name="task"),
    path(f"{TASK}kit/", materials.kit, name="kit"),
    path(f"{TASK}sample/", materials.sample, name="sample"),
    path(f"{TASK}attachments/<int:attachment>/", materials.attachment, name="attachment"),
]
