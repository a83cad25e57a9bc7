"""The URLs for uploading a submission, and of a submission's page, forms and files."""

from django.urls import path

from challenge.web.submissions import changing, image_browser, submission_page, uploading
from challenge.web.submissions.algorithms import runs_page, weights_page

TASK = "challenges/<slug:challenge>/tasks/<slug:task>/"
SUBMISSION = "submissions/<uuid:submission>/"

urlpatterns = [
    path(f"{TASK}upload/", uploading.upload, name="upload"),
    path(f"{TASK}upload/discard/", uploading.discard, name="upload-discard"),
    path(SUBMISSION, submission_page.submission_page, name="submission"),
    path(f"{SUBMISSION}cancel/", changing.cancel, name="submission-cancel"),
    path(f"{SUBMISSION}choose/", changing.choose, name="submission-choose"),
    path(f"{SUBMISSION}unchoose/", changing.unchoose, name="submission-unchoose"),
    path(f"{SUBMISSION}describe/", changing.describe, name="submission-describe"),
    path(f"{SUBMISSION}file", submission_page.submitted_file, name="submission-file"),
    path(f"{SUBMISSION}result.json", submission_page.result_file, name="result"),
    path(f"{SUBMISSION}artifacts/<path:name>", submission_page.artifact, name="artifact"),
    path(f"{SUBMISSION}images/", image_browser.browser_page, name="image-browser"),
    path(f"{SUBMISSION}images/<slug:layer>.nii.gz", image_browser.case_image, name="case-image"),
    # Algorithms
    path(f"{TASK}weights/", weights_page.weights_page, name="weights"),
    path(f"{TASK}weights/add/", weights_page.add, name="weights-add"),
    path(f"{TASK}weights/remove/", weights_page.remove, name="weights-remove"),
    path(f"{TASK}weights/submit-again/", weights_page.submit_again, name="submit-again"),
    path(f"{SUBMISSION}runs/", runs_page.runs_page, name="runs"),
    path(f"{SUBMISSION}runs/again/", runs_page.run_again, name="run-again"),
    path(f"{SUBMISSION}runs/<int:run>/log.txt", runs_page.log_file, name="run-log"),
    path(f"{SUBMISSION}runs/<int:run>/outputs.zip", runs_page.outputs_file, name="run-outputs"),
    path(f"{SUBMISSION}outputs", runs_page.collected_outputs_file, name="collected-outputs"),
]
