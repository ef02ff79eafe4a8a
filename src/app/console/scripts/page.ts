/** Conveniences. Every page works without them. */
export const pageScript = `
document.querySelector('nav [aria-current="page"]')?.scrollIntoView({ block: "nearest", inline: "center" });

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-back]") && history.length > 1) {
    event.preventDefault();
    history.back();
  }
  const copier = event.target.closest("[data-copy]");
  if (copier) navigator.clipboard.writeText(copier.dataset.copy).then(() => (copier.textContent = "Copied"));
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A reload of a page that shows a new secret would otherwise ask for another.
const afterSecret = document.querySelector("[data-on-reload]");
if (afterSecret) history.replaceState(null, "", afterSecret.href);

function countPicks() {
  const all = document.getElementById("pick-all");
  if (!all) return;
  const boxes = [...document.querySelectorAll(".pick input")];
  const picked = boxes.filter(({ checked }) => checked).length;
  all.checked = picked === boxes.length;
  all.indeterminate = picked > 0 && !all.checked;
  const button = document.getElementById("review-picked");
  button.disabled = picked === 0;
  button.textContent = picked === 0 ? "Review selected" : "Review " + picked + " selected";
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") for (const box of document.querySelectorAll(".pick input")) box.checked = target.checked;
  countPicks();
});
addEventListener("refreshed", countPicks);
addEventListener("pageshow", countPicks);
`;
