// Keyboard review: a key presses the control whose data-key it is. Every page works without this script.
document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (field) {
    if (event.key === "Escape") field.blur();
    if (event.key === "Enter" && field.dataset.enter && (event.ctrlKey || event.metaKey || field.matches("input"))) {
      // Left to itself, Enter in a text box would press the form's first button: a label that nobody chose.
      event.preventDefault();
      document.getElementById(field.dataset.enter).click();
    }
    return;
  }
  // A key that is held down must not label the answers that follow.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  if (!control.matches("input, textarea")) return control.click();
  control.focus();
  control.setSelectionRange(control.value.length, control.value.length);
});
