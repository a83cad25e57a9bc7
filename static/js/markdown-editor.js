// Adds a preview to each Markdown field and, for organizers' texts, a way to insert pictures by button, paste or drop.
// The server renders the preview, so it is exactly what the page will show.

(() => {
  const template = document.getElementById("markdown-editor");

  async function post(url, form, fields) {
    const body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    const headers = { "X-CSRFToken": form.elements.csrfmiddlewaretoken.value, "X-Requested-With": "XMLHttpRequest", Accept: "application/json" };
    const response = await fetch(url, { method: "POST", body, headers }).catch(() => {
      throw new Error("The site cannot be reached. Your text is still here. Try again in a moment.");
    });
    const answer = await response.json().catch(() => null);
    if (response.ok && answer) return answer;
    throw new Error(answer?.message ?? "The site did not answer. If you have been logged out, send the form: your text comes back once you have logged in.");
  }

  for (const textarea of document.querySelectorAll("textarea[data-markdown]")) {
    const editor = template.content.firstElementChild.cloneNode(true);
    const preview = editor.querySelector(".editor-preview"), status = editor.querySelector(".editor-status");
    const fileInput = editor.querySelector("input[type=file]"), [writeButton, previewButton] = editor.querySelectorAll("[data-show]");
    textarea.replaceWith(editor);
    preview.before(textarea);
    editor.role = "group";
    editor.ariaLabel = textarea.labels[0].textContent.replace(/:$/, "");

    function report(sentences, look) {
      const notes = sentences.map((text) => Object.assign(document.createElement("p"), { className: `note ${look}`, textContent: text }));
      status.replaceChildren(...notes);
    }

    function show(isPreview) {
      textarea.hidden = isPreview;
      preview.hidden = !isPreview;
      writeButton.ariaPressed = !isPreview;
      previewButton.ariaPressed = isPreview;
    }

    async function showPreview() {
      try {
        const answer = await post(template.dataset.previewUrl, textarea.form, { text: textarea.value });
        preview.innerHTML = answer.html || "<p>There is nothing to preview yet.</p>"; // The server has sanitized it.
        report(answer.problems, "warning");
        show(true);
      } catch (error) {
        report([error.message], "error");
      }
    }

    async function insert(files) {
      show(false);
      try {
        for (const file of files) {
          const limit = Number(fileInput.dataset.maxBytes);
          if (file.size > limit) throw new Error(`${file.name} is larger than ${limit / 1e6} MB. Save a smaller version.`);
          report([`Uploading ${file.name}…`], "info");
          const { path } = await post(template.dataset.uploadUrl, textarea.form, { file });
          // It goes after the cursor's line, which may be that of the picture inserted before.
          const start = `${textarea.value}\n`.indexOf("\n", textarea.selectionEnd), description = "Describe the picture";
          const before = start === 0 || textarea.value[start - 1] === "\n" ? "" : "\n\n";
          textarea.setRangeText(`${before}![${description}](${path})\n`, start, start, "end");
          textarea.focus();
          if (files.length === 1) textarea.setSelectionRange(start + before.length + 2, start + before.length + 2 + description.length);
        }
        report([], "info");
      } catch (error) {
        report([error.message], "error");
      }
    }

    writeButton.onclick = () => show(false);
    previewButton.onclick = showPreview;
    textarea.addEventListener("invalid", () => show(false)); // A browser cannot point at a hidden field.
    if (!fileInput) continue;
    editor.querySelector("[data-insert]").onclick = () => fileInput.click();
    fileInput.onchange = () => insert([...fileInput.files]).then(() => (fileInput.value = ""));
    for (const [type, holder] of [["paste", "clipboardData"], ["drop", "dataTransfer"]]) {
      textarea.addEventListener(type, (event) => {
        // Text that is copied from a word processor comes with a picture of itself.
        if (!event[holder].files.length || (type === "paste" && event[holder].getData("text/plain"))) return;
        event.preventDefault();
        insert([...event[holder].files]);
      });
    }
  }
})();
