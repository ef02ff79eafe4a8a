import type { UpstreamRequest } from "../../model/action/action.ts";
import { credentialNames } from "../../model/policy/destination.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { withoutPairs } from "./agent-credentials.ts";
import { dialectOf } from "./dialect.ts";

/** Where a URL leads that an SDK would call with its key, when the upstream has no such host. */
const UNLISTED = "/~unlisted/";
const LINK = /<([^>]*)>((?:[^,"<]|"[^"]*")*)/g;
/** Alone, in a list, in brackets or after `url=`. A comma or a semicolon at its end is the header's. */
const ABSOLUTE_URL = /https?:\/\/[^\s<>"]*[^\s<>",;]/gi;
const PAGING = /;\s*rel\s*=\s*"?[^";]*\b(next|prev|previous|first|last)\b/i;

export function unlistedHost({ name }: Upstream, path: string): Refusal | null {
  if (!path.startsWith(UNLISTED)) return null;
  return refuse(
    "policy_blocked",
    `The upstream pointed to ${quoted(path.slice(UNLISTED.length))}, which is outside its URL. An admin can list that under upstreams.${name}.hosts.`,
  );
}

/** Leads the URLs in one reply back through the gateway. */
export class ReplyLinks {
  readonly #upstream: Upstream;
  readonly #request: UpstreamRequest;
  readonly #sentTo: string;
  readonly #proxyUrl: string;

  constructor(
    upstream: Upstream,
    request: UpstreamRequest,
    { baseUrl, origin }: { baseUrl: string; origin: string },
  ) {
    this.#upstream = upstream;
    this.#request = request;
    this.#sentTo = `${baseUrl}${request.path}?${request.query}`;
    this.#proxyUrl = `${origin}/proxy/${upstream.name}`;
  }

  /** For `Location`. Another host's URL stays: clients drop their key when a redirect leaves the origin. */
  location(text: string): string {
    const url = URL.parse(text, this.#sentTo);
    if (!url) return text;
    return this.#inside(url) ?? (URL.canParse(text) ? text : url.href);
  }

  /** For any other header. A client polls a URL in one such as `Operation-Location` with its key, wherever it points. */
  header(name: string, value: string): string {
    const isPolled = /-location$|^azure-asyncoperation$/.test(name) && /^(https?:)?\//i.test(value);
    if (isPolled) return this.#followed(value);
    if (/^(access-control|timing)-allow-origin$|^content-security-policy/.test(name)) return value;
    return value.replace(ABSOLUTE_URL, (text) => {
      const url = URL.parse(text);
      return (url && this.#inside(url)) ?? text;
    });
  }

  /** For a `Link` header. */
  links(header: string): string {
    return header.replace(LINK, (_, target: string, parameters: string) => {
      const url = PAGING.test(parameters) ? this.#page(target) : this.location(target);
      return `<${url}>${parameters}`;
    });
  }

  /** For the named members of a JSON text, at any depth. Every other byte stays. */
  members(json: string, names: string[]): string {
    const member = new RegExp(
      String.raw`(?<!\\)("(?:${names.join("|")})"\s*:\s*)("[^"\\]*(?:\\.[^"\\]*)*")`,
      "g",
    );
    return json.replace(member, (_, key: string, value: string) => {
      // GitHub ends such a URL with a template, as in `{?name,label}`.
      const [target = "", template = ""] = String(JSON.parse(value)).split(/(\{[^}]*\})$/);
      return key + JSON.stringify(this.#followed(target) + template);
    });
  }

  /** GitHub names a later page by the repository's number, which no rule knows. The path that was judged serves as well. */
  #page(target: string): string {
    const url = URL.parse(target, this.#sentTo);
    if (!url || dialectOf(this.#upstream) !== "github" || !this.#inside(url)) return this.#followed(target);
    return this.#proxyUrl + this.#request.path + this.#search(url);
  }

  /** An SDK calls this URL with the agent's key, wherever it points. So it must point here. */
  #followed(target: string): string {
    const url = URL.parse(target, this.#sentTo);
    return (url && this.#inside(url)) ?? this.#proxyUrl + UNLISTED + encodeURIComponent(url?.host ?? "");
  }

  #inside(url: URL): string | null {
    const place = url.origin + url.pathname;
    const base = [this.#upstream, ...this.#upstream.hosts.values()].find(
      ({ baseUrl }) => place === baseUrl || place.startsWith(`${baseUrl}/`),
    );
    return base ? this.#proxyUrl + place.slice(base.baseUrl.length) + this.#search(url) + url.hash : null;
  }

  #search(url: URL): string {
    const query = withoutPairs(url.search.slice(1), [
      ...credentialNames(this.#upstream.settings, "query"),
      ...new URLSearchParams(this.#upstream.fixedQuery).keys(),
    ]);
    return query && `?${query}`;
  }
}
