// Sends each file of a form marked data-upload by tus, then posts the form with the upload's id in its place.

(() => {
  const CHUNK_BYTES = 32 * 2 ** 20; // A proxy that buffers requests can lose no more than this.
  const RETRY_DELAYS = [0, 1000, 3000, 5000, ...Array(60).fill(10_000)];
  const CONNECTION_LOST = "The connection broke. Send the same file again, and the upload will resume where it stopped.";
  const FULL = "The site's disk is full. Tell the organizers, and send the same file again later.";
  const TOO_LATE = "The file had already arrived, and is a submission now. Reload the page to see it.";
  const WAITING = "This page will retry automatically.";
  const LOGGED_OUT = "Your session has ended. Log in, then press the button again. The upload will resume where it stopped.";
  let sending = 0;

  // Read the CSRF token from the cookie, because the form's own token is no longer valid after a login in another tab.
  function csrfHeader() {
    return document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
  }

  function size(bytes) {
    const [unit, step] = [["GB", 1e9], ["MB", 1e6], ["kB", 1e3]].find(([, least]) => bytes >= least) ?? ["kB", 1e3];
    return `${(bytes / step).toFixed(1)} ${unit}`;
  }

  function duration(seconds) {
    if (seconds < 90) return `${Math.ceil(seconds)} s`;
    return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
  }

  // Return a function that describes the progress, with the speed over the last ten seconds.
  function progressDescriber() {
    let samples = [];
    return (sent, total) => {
      const now = performance.now() / 1000;
      samples = [...samples.filter((each, n) => each.sent <= sent && (now - each.at < 10 || n === samples.length - 1)), { at: now, sent }];
      if (sent >= total) return "Storing it safely…";
      const seconds = now - samples[0].at, speed = (sent - samples[0].sent) / seconds;
      const pace = seconds > 0.5 && speed > 0 ? `, ${size(speed)}/s, ${duration((total - sent) / speed)} left` : "";
      return `${size(sent)} of ${size(total)}${pace}`;
    };
  }

  function panel(form) {
    const box = form.querySelector("[data-sending]");
    const [bar, status, cancel] = ["progress", "[role=status]", "button"].map((part) => box.querySelector(part));
    const report = (words, look = "quiet") => Object.assign(status, { textContent: words, className: look });
    return { box, bar, cancel, report };
  }

  function loadLibrary(src) {
    return window.tus ?? new Promise((resolve, reject) => {
      const script = Object.assign(document.createElement("script"), { src, onload: resolve });
      script.onerror = () => reject(new Error(CONNECTION_LOST));
      document.head.append(script);
    });
  }

  function parseAnswer(body) {
    try {
      return JSON.parse(body);
    } catch {
      return {};
    }
  }

  function describeError({ originalResponse, causingError }) {
    const response = originalResponse ?? (causingError?.getStatus ? causingError : null);
    const status = response?.getStatus() ?? 0;
    if (status === 401) return { status, message: LOGGED_OUT };
    return { status, message: status === 507 ? FULL : CONNECTION_LOST, ...parseAnswer(response?.getBody()) };
  }

  async function transfer(form, file, { box, bar, cancel, report }) {
    await loadLibrary(box.dataset.library);
    const describeProgress = progressDescriber();
    const metadata = { filename: file.name };
    for (const name of ["method", "paper_url", "code_url", "weights"]) { // Checked before the first byte.
      if (form.elements[name]?.value) metadata[name] = form.elements[name].value;
    }
    return new Promise((resolve, reject) => {
      let submission;
      const upload = new tus.Upload(file, {
        endpoint: new URL(form.dataset.upload || box.dataset.endpoint, location.href).href,
        onBeforeRequest: (request) => request.setHeader("X-CSRFToken", csrfHeader()),
        metadata,
        chunkSize: CHUNK_BYTES,
        retryDelays: RETRY_DELAYS,
        onProgress(sent, total) {
          bar.value = sent / total || 0;
          report(describeProgress(sent, total));
        },
        async onAfterResponse(request, response) {
          const status = response.getStatus();
          submission ??= response.getHeader("Submission-Id");
          // After any failed HEAD, the library would begin again from the first byte.
          if (request.getMethod() === "HEAD" && (status >= 500 || status === 401)) throw response;
        },
        onShouldRetry(error) {
          const { status, code, message } = describeError(error);
          const mayPass = status === 0 || (status >= 500 && status !== 507);
          if (!mayPass && code !== "wrong-offset" && code !== "rate-limited") return false;
          report(code && code !== "wrong-offset" ? `${message} ${WAITING}` : "The connection broke. Trying again…");
          file.slice(0, 1).arrayBuffer().catch(() => {
            upload.abort();
            reject(new Error(`${file.name} has changed or moved since you chose it. Choose it again.`));
          });
          return true;
        },
        onSuccess: () => resolve(upload),
        onError: (error) => reject(new Error(describeError(error).message)),
      });
      cancel.hidden = false;
      cancel.onclick = () => upload.abort(true).then(
        () => reject(new Error(submission ? TOO_LATE : "The upload is cancelled.")),
        (error) => reject(new Error(describeError(error).message)),
      );
      upload.findPreviousUploads().then((earlier) => {
        // An upload keeps the weights with which it began, so other weights need a new one.
        const same = earlier.findLast((each) => each.metadata?.weights === metadata.weights);
        if (same) upload.resumeFromPreviousUpload(same);
        upload.start();
      });
    });
  }

  async function post(form, fields, report) {
    const headers = { Accept: "application/json", "X-CSRFToken": csrfHeader() };
    fields.delete("csrfmiddlewaretoken");
    const response = await fetch(form.action, { method: "POST", body: fields, headers })
      .catch(() => Promise.reject(new Error(CONNECTION_LOST)));
    const answer = parseAnswer(await response.text());
    if (answer.location) return answer.location;
    if (answer.code === "not-logged-in") throw new Error(LOGGED_OUT);
    if (answer.code === "rate-limited") {
      report(`${answer.message} ${WAITING}`);
      await new Promise((resolve) => setTimeout(resolve, 1000 * (Number(response.headers.get("Retry-After")) || 60)));
      return post(form, fields, report);
    }
    throw new Error(answer.message ?? "The form was not accepted. Reload the page, and send the same file again.");
  }

  // The link opens another tab, so that this one keeps the chosen file and what was typed.
  function loginLink(box) {
    return Object.assign(document.createElement("a"), { href: box.dataset.login, target: "_blank", textContent: "Log in, in a new tab" });
  }

  async function send(form, submitter) {
    const view = panel(form), fields = new FormData(form);
    const chosen = [...form.querySelectorAll("[type=file]")].map(({ name, files }) => [name, files[0]]).filter(([, file]) => file);
    submitter.disabled = true;
    sending += 1;
    try {
      const uploads = [], [, tooLarge] = chosen.find(([, file]) => file.size > Number(form.dataset.limit)) ?? [];
      if (tooLarge) {
        throw new Error(`${chosen.length > 1 ? tooLarge.name : "This file"} is larger than ${form.dataset.limitText}, which is this site's limit.`);
      }
      for (const [name, file] of chosen) {
        const report = (words) => view.report(chosen.length > 1 ? `${file.name}: ${words}` : words);
        view.bar.hidden = false;
        report("Starting…");
        uploads.push(await transfer(form, file, { ...view, report }));
        view.cancel.hidden = true;
        fields.delete(name);
        fields.set(name === "file" ? "uploaded" : `uploaded_${name}`, uploads.at(-1).url.split("/").at(-1));
      }
      const next = await post(form, fields, view.report); // If it is refused, the file need not be sent again.
      for (const upload of uploads) await upload.abort(true).catch(() => {});
      location.assign(next);
    } catch (error) {
      const status = view.report(error.message, "note error");
      if (error.message === LOGGED_OUT) status.append(" ", loginLink(view.box));
      submitter.disabled = false;
      view.bar.hidden = view.cancel.hidden = true;
    } finally {
      sending -= 1;
    }
  }

  function drop(form, target, { files, items }) {
    const inputs = [...form.querySelectorAll("[type=file]")], input = inputs.length === 1 ? inputs[0] : inputs.find((each) => each === target);
    if (files.length !== 1 || items[0].webkitGetAsEntry()?.isDirectory) {
      panel(form).report("Drop one file. Pack a folder, or several files, as a zip first.", "note error");
    } else if (!input) {
      panel(form).report("This form takes two files. Drop each on its own field.", "note error");
    } else {
      input.files = files;
      panel(form).report("");
    }
  }

  document.addEventListener("submit", (event) => {
    if (event.target.matches("[data-upload]")) {
      event.preventDefault();
      send(event.target, event.submitter ?? event.target.querySelector("button"));
    }
  });
  // Accept a drop anywhere on the page, because a file dropped beside the form would otherwise replace the page.
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      const form = event.target.closest?.("[data-upload]") ?? document.querySelector("[data-upload]");
      if (!form || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      for (const each of document.querySelectorAll("[data-upload]")) {
        each.classList.toggle("dropping", each === form && name === "dragover");
      }
      if (name === "drop" && !sending) drop(form, event.target, event.dataTransfer);
    });
  }
})();
