/**
 * Brings an element up to date in place, so that what was typed, ticked, opened or focused stays as it is.
 * What has gone from the page, but is under the pointer or has the focus, stays disabled until it is left.
 */
export const morphScript = `
const CONTROLS = "a, button, input, select, textarea, summary, label";
const PERSONAL = ["open", "style", "selected", "checked", "aria-busy", "aria-invalid", "data-sent"];
let pointer = null;

// Not :hover, which stays on after a touch.
addEventListener("pointermove", (event) => (pointer = event.pointerType === "touch" ? null : event));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));

function heldControls() {
  const pointed = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY);
  return [pointed, document.activeElement].map((one) => one?.closest(CONTROLS)).filter((one) => one?.closest(".content"));
}

// A control is never reused for another purpose, so its key has all that says what it does.
function keyOf(node) {
  if (!node.getAttribute) return node.nodeName;
  const named = (node.matches("li, tr") && node.querySelector("a")) || node;
  const purpose = ["id", "href", "action", "name", "type"].map((name) => named.getAttribute(name));
  const value = node.matches("button, option, [type=radio]") ? node.getAttribute("value") : "";
  const label = node.matches("label") ? node.querySelector("[name]")?.name : "";
  return [node.nodeName, node.classList[0], ...purpose, value, label].join(" ");
}

function copyAttributes(old, fresh) {
  const isTyped = old.matches("input:not([type=hidden])");
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (PERSONAL.includes(name) || (isTyped && name === "value")) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
}

function retire(node, held) {
  if (node.matches?.(".field-error")) return;
  const hasText = node.querySelector?.("textarea")?.value;
  if (!hasText && !held.some((control) => node.contains(control))) return node.remove();
  node.classList.add("gone");
  node.ariaDisabled = "true";
}

function morph(old, fresh, held) {
  if (!old.getAttribute) return void (old.data = fresh.data);
  if (old.matches("form [role=alert]")) return;
  copyAttributes(old, fresh);
  if (old.matches("textarea")) return;
  const left = [...old.childNodes];
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    const at = (child.getAttribute ? left : left.slice(0, 1)).findIndex((one) => keyOf(one) === key);
    if (at < 0) old.insertBefore(child, left[0] ?? null);
    else {
      for (const skipped of left.splice(0, at)) retire(skipped, held);
      morph(left.shift(), child, held);
    }
  }
  for (const rest of left) retire(rest, held);
}

const grow = (element, property, by) => (element.style[property] = (parseFloat(element.style[property]) || 0) + by + "px");

/** Runs the change, and puts the control back where it was on the screen. */
function holdingStill(control, change) {
  const top = control?.getBoundingClientRect().top;
  change();
  if (!control?.isConnected) return;
  const drift = () => Math.round(control.getBoundingClientRect().top - top);
  const content = document.querySelector(".content");
  const aside = control.closest(".aside");
  if (aside && getComputedStyle(aside).position === "sticky") {
    const shift = (parseFloat(aside.style.translate.split(" ")[1]) || 0) - drift();
    return void (aside.style.translate = "0 " + shift + "px");
  }
  const room = document.documentElement.scrollHeight - innerHeight - scrollY;
  if (drift() > room) content.style.minHeight = scrollY + drift() + innerHeight + "px";
  scrollBy(0, drift());
  if (drift() < 0) grow(content, "marginTop", -drift());
}
`;
