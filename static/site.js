// Improvements to pages that also work without them: local times, upload progress, and confirmations.

const localTime = new Intl.DateTimeFormat("en-GB", {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});

function showLocalTimes() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    time.textContent = localTime.format(new Date(time.dateTime));
  }
}

function upload(form, submitter) {
  const [button, bar, report] = ["button", "progress", "[data-report]"].map((part) => form.querySelector(part));
  const fail = (message) => {
    report.textContent = message;
    report.className = "note error";
    button.disabled = false;
    bar.hidden = true;
  };
  if (form.elements.file.files[0]?.size > Number(form.dataset.limit)) {
    return fail(`This file is larger than ${form.dataset.limitText}, the most that this site takes.`);
  }

  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  request.setRequestHeader("Accept", "application/json");
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => {
    bar.value = loaded / total;
    report.textContent = loaded < total ? `${Math.floor(100 * bar.value)}% sent` : "Storing it safely…";
  };
  request.onload = () => {
    if (request.response?.location) return window.location.assign(request.response.location);
    fail(request.response?.message ?? "The upload was not accepted. Reload the page, and try again.");
  };
  request.onerror = () => fail("The connection broke. Upload again: the same file is never charged twice.");
  request.send(new FormData(form, submitter));
  button.disabled = true; // Only now: a disabled button's value is not sent.
  bar.hidden = false;
  bar.value = 0;
  report.className = "quiet";
}

document.addEventListener("submit", (event) => {
  if (event.target.matches("[data-upload]")) {
    event.preventDefault();
    upload(event.target, event.submitter);
  } else if (event.submitter?.dataset.confirm && !window.confirm(event.submitter.dataset.confirm)) {
    event.preventDefault();
  }
});
// The back button restores a page as it was left, with its upload still "in progress".
window.addEventListener("pageshow", (event) => event.persisted && window.location.reload());
document.addEventListener("htmx:afterSwap", showLocalTimes);
showLocalTimes();
// With this, the server words its messages and forms in the reader's zone too.
document.cookie = `zone=${localTime.resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
