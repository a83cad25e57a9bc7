// Keeps the countdown on a challenge's front page running. The server has written its first value.

(() => {
  const counted = (number, unit) => `${number.toLocaleString("en")} ${unit}${number === 1 ? "" : "s"}`;

  function inWords(seconds) {
    const days = Math.floor(seconds / 86400), hours = Math.floor(seconds / 3600) % 24, minutes = Math.floor(seconds / 60) % 60;
    if (days) return `${counted(days, "day")}, ${counted(hours, "hour")}`;
    if (hours) return `${counted(hours, "hour")}, ${counted(minutes, "minute")}`;
    return minutes ? counted(minutes, "minute") : "less than a minute";
  }

  const countdown = document.querySelector("[data-seconds-left]");
  if (!countdown) return;
  // Only the time that passes is read from this computer's clock, which may be set wrongly.
  const end = Date.now() + 1000 * Number(countdown.dataset.secondsLeft);
  const timer = setInterval(() => {
    const seconds = (end - Date.now()) / 1000;
    if (seconds > 0) {
      countdown.textContent = inWords(seconds);
    } else {
      countdown.previousElementSibling.textContent = countdown.previousElementSibling.textContent.replace(/ in$/, "");
      countdown.textContent = "Now";
      clearInterval(timer);
    }
  }, 1000);
})();
