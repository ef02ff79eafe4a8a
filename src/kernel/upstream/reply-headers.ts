import type { ReplyLinks } from "../protocols/http/reply-links.ts";
import type { Sent } from "./adapter.ts";
import { echoTest } from "./echoes.ts";

/** Hop-by-hop headers, what belongs to the gateway's own session with the upstream, and the gateway's own marks. */
const NEVER_RELAYED =
  /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|set-cookie2?|www-authenticate|alt-svc|countersign-.*)$/;

function relinked(name: string, value: string, links: ReplyLinks): string {
  if (name === "link") return links.links(value);
  return name === "location" || name === "content-location"
    ? links.location(value)
    : links.header(name, value);
}

/** The upstream's headers as the agent gets them. */
export function replyHeaders({ response, secrets }: Sent, links?: ReplyLinks): Headers {
  const headers = new Headers();
  const hasEcho = echoTest(secrets);
  for (const [name, sent] of response.headers) {
    if (NEVER_RELAYED.test(name)) continue;
    const value = links ? relinked(name, sent, links) : sent;
    if (!hasEcho(value)) headers.append(name, value);
  }

  return headers;
}

export function upstreamRequestId(headers: Headers): string | null {
  const names = [
    "request-id",
    "x-request-id",
    "x-github-request-id",
    "x-slack-req-id",
    "x-amzn-requestid",
    "x-amz-request-id",
  ];
  return names.map((name) => headers.get(name)?.slice(0, 200)).find((id) => id) ?? null;
}
