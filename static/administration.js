// A browser offers the clipboard only over HTTPS and on localhost. Elsewhere a click selects the secret.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.querySelector("span").textContent = "Copied";
  });
}

// Otherwise a reload would send the form again, and make another secret.
history.replaceState(null, "", location.href);
