"""The URLs of a challenge's forum and announcements, and of the private messages about a submission."""

from django.urls import path

from challenge.web.forum import announcements, moderating, pages, private_messages, writing

FORUM = "challenges/<slug:challenge>/forum/"
TOPIC = f"{FORUM}<int:topic>/"
REPLY = f"{TOPIC}replies/<int:reply>/"
MANAGE = "challenges/<slug:challenge>/manage/"
MESSAGES = "submissions/<uuid:submission>/messages/"

urlpatterns = [
    path(FORUM, pages.forum_page, name="forum"),
    path(f"{FORUM}new/", writing.new_topic, name="forum-new-topic"),
    path(f"{FORUM}preview/", writing.preview, name="forum-preview"),
    path(f"{FORUM}follow/", writing.follow, {"follows": True}, name="forum-follow"),
    path(f"{FORUM}unfollow/", writing.follow, {"follows": False}, name="forum-unfollow"),
    path(TOPIC, pages.topic_page, name="forum-topic"),
    path(f"{TOPIC}reply/", writing.add_reply, name="forum-add-reply"),
    path(f"{TOPIC}follow/", writing.follow, {"follows": True}, name="forum-follow-topic"),
    path(f"{TOPIC}unfollow/", writing.follow, {"follows": False}, name="forum-unfollow-topic"),
    path(f"{TOPIC}edit/", writing.edit, name="forum-edit-topic"),
    path(f"{TOPIC}pin/", moderating.pin, {"pinned": True}, name="forum-pin"),
    path(f"{TOPIC}unpin/", moderating.pin, {"pinned": False}, name="forum-unpin"),
    path(f"{TOPIC}hide/", moderating.hide, name="forum-hide-topic"),
    path(f"{TOPIC}restore/", moderating.restore, name="forum-restore-topic"),
    path(REPLY, pages.reply_link, name="forum-reply"),
    path(f"{REPLY}edit/", writing.edit, name="forum-edit-reply"),
    path(f"{REPLY}accept/", writing.mark_answer, {"accepted": True}, name="forum-accept"),
    path(f"{REPLY}unaccept/", writing.mark_answer, {"accepted": False}, name="forum-unaccept"),
    path(f"{REPLY}hide/", moderating.hide, name="forum-hide-reply"),
    path(f"{REPLY}restore/", moderating.restore, name="forum-restore-reply"),
    path(MESSAGES, private_messages.conversation_page, name="private-messages"),
    path(f"{MESSAGES}send/", private_messages.send, name="private-messages-send"),
    path(f"{MESSAGES}dismiss/", private_messages.dismiss, name="private-messages-dismiss"),
    path(f"{MANAGE}messages/", private_messages.conversations_page, name="manage-messages"),
    path(f"{MANAGE}announcements/", announcements.announcements_page, name="manage-announcements"),
    path(f"{MANAGE}announcements/announce/", announcements.announce, name="manage-announce"),
    path(f"{MANAGE}announcements/delete/", announcements.delete, name="manage-delete-announcement"),
]
