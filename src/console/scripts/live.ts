/**
 * A page with a `data-live` element fetches itself every few seconds and swaps those elements, and the
 * ones marked `data-follows`, by id. Ticks and the focus stay where they were.
 */
export const liveScript = `
const REFRESH_EVERY = 3000;
const served = new Map();
let latestRefresh = 0;

function swap(region, fresh) {
  if ((served.get(region.id) ?? region.innerHTML) === fresh.innerHTML) return;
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
  for (const region of document.querySelectorAll("[data-live], [data-follows]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) swap(region, fresh);
  }
}

async function keepFresh() {
  if (!document.hidden) {
    const stale = await refresh().then(() => false, () => true);
    document.getElementById("stale").hidden = !stale;
  }
  if (document.querySelector("[data-live]")) setTimeout(keepFresh, REFRESH_EVERY);
}

if (document.querySelector("[data-live]")) setTimeout(keepFresh, REFRESH_EVERY);
`;
