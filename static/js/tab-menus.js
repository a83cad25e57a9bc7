// Closes a menu among a challenge's tabs on Escape, and when the reader clicks or moves elsewhere.

for (const menu of document.querySelectorAll(".tab-menu")) {
  for (const type of ["click", "focusin"]) {
    document.addEventListener(type, (event) => {
      if (!menu.contains(event.target)) menu.open = false;
    });
  }
  menu.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    menu.open = false;
    menu.querySelector("summary").focus();
  });
}
