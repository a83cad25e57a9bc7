// Says at once when a field's text is past its limit, and keeps the form from being sent until it is shorter.
// `maxlength` would silently cut off a pasted text instead.

for (const field of document.querySelectorAll("[data-max-characters]")) {
  const limit = Number(field.dataset.maxCharacters);
  const note = Object.assign(document.createElement("p"), { className: "note error", role: "alert", hidden: true });
  (field.closest(".markdown-editor") ?? field).after(note);

  function check() {
    // The server counts an emoji as one character, where `length` counts two.
    const length = field.value.trim().replace(/[\uDC00-\uDFFF]/g, "").length;
    const message = length > limit ? `This has ${length.toLocaleString("en")} characters, but the limit is ${limit.toLocaleString("en")}. Shorten it to send it.` : "";
    field.setCustomValidity(message);
    note.textContent = message;
    note.hidden = !message;
  }
  field.addEventListener("input", check);
}
