/** Conveniences, and guards against double taps and reloads. Every page works without them. */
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

// A reload of a page that answers a post would otherwise post again.
const address = document.querySelector("[data-address]")?.dataset.address;
if (address) history.replaceState(null, "", address);

// A form acts once. A second post would cancel the first, and with it a secret that is shown only once.
const RESEND_AFTER = 30000;
const stop = (event) => (event.preventDefault(), event.stopPropagation());
const unlock = (form) => delete form.dataset.sent;

addEventListener("submit", (event) => {
  const { sent, confirm: question } = event.target.dataset;
  if (sent || (question && !confirm(question))) stop(event);
}, { capture: true });

addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (defaultPrevented || form.method !== "post") return;
  form.dataset.sent = "true";
  setTimeout(unlock, RESEND_AFTER, form);
});

addEventListener("pageshow", () => document.querySelectorAll("[data-sent]").forEach(unlock));

// The second half of a double tap can land on the page that the first one opened.
addEventListener("click", (event) => {
  const acts = document.getElementById("secret") ? "a, form button" : "form[method=post] button";
  const isSlip = event.detail > 1 && event.target.closest(acts);
  if (isSlip || event.target.closest(".gone :is(a, button), :is(a, button).gone")) stop(event);
}, { capture: true });

function countPicks() {
  const all = document.getElementById("pick-all");
  if (!all) return;
  const boxes = [...document.querySelectorAll("li:not(.gone) > .pick input")];
  const picked = boxes.filter(({ checked }) => checked).length;
  all.checked = picked === boxes.length;
  all.indeterminate = picked > 0 && !all.checked;
  const button = document.getElementById("review-picked");
  button.disabled = picked === 0;
  button.textContent = picked === 0 ? "Review selected" : "Review " + picked + " selected";
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") for (const box of document.querySelectorAll("li:not(.gone) > .pick input")) box.checked = target.checked;
  countPicks();
});
addEventListener("refreshed", countPicks);
addEventListener("pageshow", countPicks);
`;
