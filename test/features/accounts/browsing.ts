const decoded = (text) => text.replaceAll("&amp;", "&");
const BASE = "/gate/console";

export const consolePath = (url) => url.slice(url.indexOf(BASE) + BASE.length);

/** Opens a connect link, and presses "Connect", or "Allow" for an account that is connected already. */
export async function consent(browser, link, button = "Connect") {
  const page = await browser.get(consolePath(link));
  if (page.status !== 200) throw new Error(`The link answered ${page.status}: ${page.text}`);
  const pattern =
    button === "Allow" ? /name="(\w+)" value="([^"]*)"/g : /hidden" name="(\w+)" value="([^"]*)"/g;
  const fields = [...page.text.matchAll(pattern)].map(([, name, value]) => [name, decoded(value)]);
  return browser.post("/accounts/connect", fields);
}

export const authorizeUrlOf = (reply) => new URL(reply.headers.refresh.replace("0; url=", ""));

/** Follows the authorization server's redirects with a fresh cookie jar, up to the gateway's callback. */
export async function authorize(start) {
  const jar = new Map();
  let url = new URL(start);
  while (!url.pathname.startsWith(BASE)) {
    const reply = await fetch(url, { redirect: "manual", headers: { cookie: [...jar.values()].join("; ") } });
    for (const line of reply.headers.getSetCookie()) jar.set(line.split("=")[0], line.split(";")[0]);
    const text = await reply.text();
    if (!reply.headers.has("location")) throw new Error(`${url} answered ${reply.status}: ${text}`);
    url = new URL(reply.headers.get("location"), url);
  }
  return url;
}

/** The whole way. Gives the gateway's last reply, which is a 303 if the account is connected. */
export async function connectAt(browser, link) {
  const left = await consent(browser, link);
  return left.status === 200 ? browser.get(consolePath((await authorize(authorizeUrlOf(left))).href)) : left;
}
