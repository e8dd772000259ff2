// A convenience: a file that the server would refuse for its size is not sent first.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-largest]")) return;
  target.setCustomValidity(target.files[0]?.size > Number(target.dataset.largest) ? target.dataset.tooLarge : "");
  target.reportValidity();
});
