"""The URLs of a challenge's data-use agreement and of one's own registration."""

from django.urls import path

from challenge.web.paperwork import agreement_page, registration_page

urlpatterns = [
    path("agreement/", agreement_page.agreement_page, name="agreement"),
    path("agreement/accept/", agreement_page.accept, name="agreement-accept"),
    path("agreement/<int:version>/", agreement_page.version_page, name="agreement-version"),
    path("agreement/<int:version>.md", agreement_page.text_file, name="agreement-text"),
    path("registration/", registration_page.registration_page, name="registration"),
    path("registration/save/", registration_page.save, name="registration-save"),
]
