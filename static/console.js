// Conveniences only: every page and action works without this file.

// The server writes times in the viewer's zone, which only the browser knows.
function reportZone() {
  const cookie = `headrace_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}`;
  const isStored = () => document.cookie.split("; ").includes(cookie);
  if (isStored()) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  const shownZone = document.body.dataset.zone;
  if (shownZone && !cookie.endsWith(`=${shownZone}`) && isStored()) location.replace(location.href.split("#")[0]);
}

// Scrolls a graph or a timeline, and never the page, to what matters in it.
function reveal(element) {
  const scroller = element.closest(".scroller");
  const view = scroller.getBoundingClientRect();
  const box = element.getBoundingClientRect();
  if (box.right > view.right) scroller.scrollLeft = box.left - view.left - (view.width - box.width) / 2;
  if (box.bottom > view.bottom) scroller.scrollTop = box.top - view.top - (view.height - box.height) / 2;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu === except;
}

reportZone();
document.querySelectorAll("[data-reveal]").forEach(reveal);
document.querySelector("[aria-invalid=true]")?.focus();

// A refresh leaves alone what the person has opened or ticked.
Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open" && name !== "checked";

// A hidden tab costs the server nothing.
document.addEventListener("htmx:beforeRequest", (event) => {
  if (document.hidden) event.preventDefault();
});

// A page that can no longer refresh itself says so.
document.addEventListener("htmx:afterRequest", (event) => {
  if (event.detail.successful) document.querySelector(".offline").hidden = true;
});
for (const name of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, () => (document.querySelector(".offline").hidden = false));
}

document.addEventListener("click", (event) => closeMenus(event.target.closest(".menu")));

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  document.querySelector(".menu[open] summary")?.focus();
  closeMenus();
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-send-on-change]")) target.form.submit();
  if (target.matches("[data-tick-all]")) {
    for (const box of target.closest("table").querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
  }
});

// Search opens over the page. Its link leads to a page of its own where this file does not run.
const palette = document.querySelector(".palette");

function openSearch(event) {
  event.preventDefault();
  const onThePage = document.querySelector("main .everything input");
  if (!onThePage) palette.showModal();
  const box = onThePage ?? palette.querySelector("input");
  box.focus();
  box.select();
}

document.addEventListener("click", (event) => {
  if (event.target === palette) palette.close();
  if (event.target.closest("[data-opens-search]") && !event.metaKey && !event.ctrlKey) openSearch(event);
});

document.addEventListener("keydown", (event) => {
  if (!palette || event.metaKey || event.ctrlKey || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (event.key === "/" && !isTyping) return openSearch(event);
  if (event.key === "Escape") return palette.close();
  if (!event.target.matches(".everything input, .result")) return;
  const around = event.target.closest(".palette, main");
  const stops = [...around.querySelectorAll(".everything input, .result")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  }
  // Results for fewer letters than have been typed may lead somewhere else.
  const areCurrent = isTyping && around.querySelector(".results")?.dataset.search === event.target.value.trim();
  if (event.key === "Enter" && areCurrent && stops[1]) {
    event.preventDefault();
    stops[1].click();
  }
});
