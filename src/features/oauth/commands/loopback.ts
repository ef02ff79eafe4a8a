import { once } from "node:events";
import { createServer } from "node:http";
import { Failure } from "../../../app/cli/failure.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import { CLI_CLIENT } from "../cli-client.ts";

const ANSWER_WITHIN = 10 * MINUTE;

/**
 * Listens on a free port of this machine until the browser brings the answer that has `state` (RFC 8252).
 * `ask` is given the redirect URI. Any other request is turned away, and the wait goes on.
 */
export async function answerOnLoopback(
  state: string,
  ask: (redirect: string) => void,
): Promise<{ redirect: string; answer: URLSearchParams }> {
  const { promise, resolve, reject } = Promise.withResolvers<URLSearchParams>();
  const redirect = new URL(CLI_CLIENT.redirect);
  const server = createServer((request, response) => {
    const url = URL.parse(request.url ?? "", redirect.href);
    const headers = { "Content-Type": "text/plain; charset=utf-8", "Cache-Control": "no-store" };
    if (url?.pathname !== redirect.pathname || url.searchParams.get("state") !== state)
      return void response
        .writeHead(400, headers)
        .end("This is not the sign-in that countersign is waiting for.");
    response.once("close", () => resolve(url.searchParams));
    response.writeHead(200, headers).end("You can close this tab, and go back to the terminal.");
  });
  await once(server.listen(0, redirect.hostname), "listening");
  const address = server.address();
  redirect.port = String(typeof address === "object" && address?.port);
  const timer = setTimeout(() => reject(new Failure("Nobody signed in within 10 minutes.")), ANSWER_WITHIN);
  try {
    ask(redirect.href);
    return { redirect: redirect.href, answer: await promise };
  } finally {
    clearTimeout(timer);
    server.close().closeAllConnections();
  }
}
