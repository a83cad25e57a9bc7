// Refuses a picture that is too large before its form is sent, so that nothing typed into the form is lost.

for (const input of document.querySelectorAll("input[data-max-bytes]")) {
  input.addEventListener("change", () => {
    const [file] = input.files, limit = Number(input.dataset.maxBytes);
    input.setCustomValidity(file?.size > limit ? `${file.name} is larger than ${limit / 1e6} MB. Save a smaller version.` : "");
    input.reportValidity();
  });
}
