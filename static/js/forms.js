// Optional improvements to forms, which also work without them. This asks for confirmations, ignores a double
// click, and restores what was typed into a form that was not applied, for example because the session had ended.

(() => {
  const DOUBLE_CLICK_MS = 1000;
  const DRAFT = "unsent-form";
  const lastSent = new WeakMap();

  function typedFields(form) {
    return [...form.elements].filter((field) => field.name && !["hidden", "password", "file", "submit"].includes(field.type));
  }

  // Identify a form by its URL and the names of its fields, so that it can be found again on a later page.
  function signature(form) {
    return [new URL(form.getAttribute("action") ?? "", location.href).pathname, ...typedFields(form).map((field) => field.name)].join(" ");
  }

  function keepDraft(form) {
    const user = document.body.dataset.user;
    // `form.method` would not do, because a field named "method" hides it.
    if (!user || form.getAttribute("method") !== "post" || !typedFields(form).length) return;
    const values = typedFields(form).map((field) => ({ value: field.value, checked: field.checked }));
    sessionStorage.setItem(DRAFT, JSON.stringify({ user, signature: signature(form), values }));
  }

  function restoreDraft() {
    const draft = JSON.parse(sessionStorage.getItem(DRAFT));
    if (!draft) return;
    draft.unsent ||= Boolean(document.querySelector(".note.unsent"));
    const user = document.body.dataset.user;
    if (draft.unsent && !user) return sessionStorage.setItem(DRAFT, JSON.stringify(draft)); // They are logging in.
    sessionStorage.removeItem(DRAFT);
    const form = draft.unsent && user === draft.user && [...document.forms].find((each) => signature(each) === draft.signature);
    if (!form) return;
    typedFields(form).forEach((field, index) => Object.assign(field, draft.values[index]));
    form.closest("details")?.setAttribute("open", "");
  }

  document.addEventListener("submit", (event) => {
    const form = event.target, question = event.submitter?.dataset.confirm;
    if (form.matches("[data-upload]")) return;
    const isRepeat = performance.now() - (lastSent.get(form) ?? -Infinity) < DOUBLE_CLICK_MS;
    if (isRepeat || (question && !window.confirm(question))) return event.preventDefault();
    lastSent.set(form, performance.now());
    keepDraft(form);
  });
  restoreDraft();
})();
