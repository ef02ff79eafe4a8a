/**
 * A page with a `data-live` element fetches itself every few seconds and swaps those elements, and the
 * ones marked `data-follows`, by id. Ticks and the focus stay where they were.
 */
export const liveScript = `
const REFRESH_EVERY = 3000;
const REGIONS = "[data-live], [data-follows]";
const served = new Map([...document.querySelectorAll(REGIONS)].map(({ id, innerHTML }) => [id, innerHTML]));
let latestRefresh = 0;

function swap(region, fresh) {
  if (served.get(region.id) === fresh.innerHTML) return;
  served.set(region.id, fresh.innerHTML);
  const ticked = [...region.querySelectorAll(":checked")].map(({ id }) => id);
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  region.replaceChildren(...fresh.childNodes);
  for (const box of region.querySelectorAll("[type=checkbox]")) box.checked = ticked.includes(box.id);
  const isFocused = (one) => (focused.id ? one.id === focused.id : one.isEqualNode(focused));
  if (focused) [...region.querySelectorAll(focused.tagName)].find(isFocused)?.focus({ preventScroll: true });
  region.dispatchEvent(new Event("refreshed", { bubbles: true }));
}

async function refresh() {
  const turn = ++latestRefresh;
  const response = await fetch(location.href, { headers: { "Countersign-Refresh": "1" } });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latestRefresh) return;
  for (const region of document.querySelectorAll(REGIONS)) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    region.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
    region.toggleAttribute("data-follows", !fresh.hasAttribute("data-live"));
    swap(region, fresh);
  }
}

async function tryRefresh() {
  document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
}

async function keepFresh() {
  if (!document.hidden) await tryRefresh();
  if (document.querySelector("[data-live]")) setTimeout(keepFresh, REFRESH_EVERY);
}

if (document.querySelector("[data-live]")) setTimeout(keepFresh, REFRESH_EVERY);

document.addEventListener("change", ({ target }) => {
  if (!target.hasAttribute("data-previews")) return;
  const choices = [...document.querySelectorAll("[data-previews]")].map(({ name, value }) => [name, value]);
  history.replaceState(null, "", "?" + new URLSearchParams(choices));
  tryRefresh();
});
`;
