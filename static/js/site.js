// Optional improvements to pages, which also work without them: local times, copy buttons and shortcuts.

const localTime = new Intl.DateTimeFormat("en-GB", {
  day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});
const localDay = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric" });

function showLocalTimes() {
  for (const time of document.querySelectorAll("time[datetime]")) {
    time.textContent = ("day" in time.dataset ? localDay : localTime).format(new Date(time.dateTime));
  }
}

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.onclick = async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  };
}
// Accept one shortcut per page. A second key, pressed before the next page has loaded, would rate the same item again.
let answered = false;
document.addEventListener("keydown", (event) => {
  if (answered || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) return;
  const button = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toLowerCase())}"]`);
  answered = Boolean(button);
  button?.click();
});
// The back button restores a page as it was left, with its upload still "in progress".
window.addEventListener("pageshow", (event) => event.persisted && window.location.reload());
document.addEventListener("htmx:afterSwap", showLocalTimes);
showLocalTimes();
// This cookie lets the server show the times in its messages and forms in the reader's time zone too.
document.cookie = `zone=${localTime.resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
