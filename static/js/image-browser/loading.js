// Fetch a case's images. The site answers 202 while a worker prepares one, so ask again until it is there.

const FIRST_PAUSE_MS = 400;
const MAX_PAUSE_MS = 5000;

/** A failure whose message is written for the reader. */
export class Failure extends Error {}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Return `{image}`, a NiiVue volume, or `{absence}`, the reason why the case has no such image. */
export async function fetchImage(url, say) {
  for (let wait = FIRST_PAUSE_MS; ; wait = Math.min(wait * 1.3, MAX_PAUSE_MS)) {
    const response = await fetch(url, { headers: { Accept: "application/json" } }).catch(() => {
      throw new Failure("The site could not be reached. Check your connection.");
    });
    if (response.redirected) throw new Failure("You are no longer logged in.");
    if (response.status === 200) {
      say("Loading the images.");
      return { image: await niivue.NVImage.new(await response.arrayBuffer(), "image.nii.gz", "gray") };
    }
    const answer = await response.json().catch(() => ({ message: "The site did not send the images." }));
    if (answer.code === "no-image") return { absence: answer.message };
    if (![202, 429, 503].includes(response.status)) throw new Failure(answer.message);
    say(answer.message);
    await pause(1000 * Number(response.headers.get("Retry-After")) || wait);
  }
}
