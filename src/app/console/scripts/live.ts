/**
 * A page with a `data-live` element fetches itself every few seconds, and updates those elements and the
 * ones marked `data-follows`, by id.
 */
export const liveScript = `
const REFRESH_EVERY = 3000;
const REGIONS = "[data-live], [data-follows]";
const served = new Map([...document.querySelectorAll(REGIONS)].map(({ id, outerHTML }) => [id, outerHTML]));
let latestRefresh = 0;

function update(region, fresh, held) {
  const hasChanged = served.get(region.id) !== fresh.outerHTML;
  if (!hasChanged && !region.querySelector(".gone")) return;
  served.set(region.id, fresh.outerHTML);
  morph(region, fresh, held);
  // A notice tells of the state that the page was opened in.
  if (hasChanged && region.hasAttribute("data-ends-notice")) document.querySelector("#notice[role=status]")?.remove();
}

async function refresh() {
  const turn = ++latestRefresh;
  const response = await fetch(location.href, { headers: { "Countersign-Refresh": "1" } });
  if (response.status === 401) return location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latestRefresh) return;
  const held = heldControls();
  holdingStill(held[0], () => {
    for (const region of document.querySelectorAll(REGIONS)) {
      const fresh = page.getElementById(region.id);
      if (fresh) update(region, fresh, held);
    }
    dispatchEvent(new Event("refreshed"));
  });
}

async function tryRefresh() {
  const isFresh = await refresh().then(() => true, () => false);
  holdingStill(heldControls()[0], () => (document.getElementById("stale").hidden = isFresh));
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
