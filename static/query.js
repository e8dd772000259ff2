// Conveniences only: the query page works without this file.

const editor = document.querySelector("#sql");
let untouched = editor.value.trim() === "" || location.search.startsWith("?table=") ? editor.value : null;

editor.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  document.querySelector("#run").click();
});

// A table starts a query, or gives its name to one that is being written. Either way no typing is lost.
document.addEventListener("click", (event) => {
  const starter = event.target.closest("[data-starter]")?.dataset.starter;
  if (!starter || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (editor.value === untouched || editor.value.trim() === "") editor.value = untouched = starter;
  else editor.setRangeText(starter.match(/^FROM (.+)$/m)[1], editor.selectionStart, editor.selectionEnd, "end");
  editor.focus();
});
