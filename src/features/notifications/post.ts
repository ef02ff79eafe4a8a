import { Webhook } from "standardwebhooks";
import { secureUrl } from "../../kernel/model/policy/schema/common.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { formatDuration, SECOND } from "../../kernel/model/time.ts";
import type { Host } from "../../kernel/runtime/host.ts";
import { readSecret } from "../../kernel/upstream/secret.ts";
import { consolePathOf, type NotificationEvent } from "./model/event.ts";
import { slackMessage } from "./model/slack.ts";
import type { Undelivered } from "./outbox.ts";
import type { Receiver } from "./policy-keys.ts";

export const POST_TIMEOUT = 15 * SECOND;
/** Standard Webhooks asks for a key of 24 to 64 bytes. */
const SIGNING_SECRET =
  /^(whsec_)?(?=[A-Za-z0-9+/]{32})([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

export interface Delivery {
  id: string;
  receiver: Receiver;
  notice: NotificationEvent;
  /** The gateway's public origin. */
  origin: string;
}

function requestFor({ env, clock }: Pick<Host, "env" | "clock">, delivery: Delivery): Request | Undelivered {
  const { id, receiver, notice, origin } = delivery;
  const address = ("url" in receiver && receiver.url) || readSecret(env, String(receiver.url_secret));
  if (isRefusal(address)) return { error: address.detail };
  // A secret URL may have a token in its query, which one in a policy may not.
  if (!secureUrl.safeParse(address.split("?")[0]).success)
    return { error: `The secret ${receiver.url_secret} is not set to an https URL.` };
  const carrying = (body: string, headers: Record<string, string> = {}): Request =>
    new Request(address, {
      method: "POST",
      headers: { "content-type": "application/json", "user-agent": "Countersign", ...headers },
      body,
      redirect: "manual",
    });
  const url = `${origin}/gate/console${consolePathOf(notice)}`;
  if (receiver.type === "slack") return carrying(JSON.stringify(slackMessage(notice, url)));

  const secret = readSecret(env, receiver.secret);
  if (isRefusal(secret)) return { error: secret.detail };
  if (!SIGNING_SECRET.test(secret))
    return { error: `The secret ${receiver.secret} is not set to whsec_ and 24 or more bytes in base64.` };
  const body = JSON.stringify({ ...notice, data: { ...notice.data, url } });
  const seconds = Math.floor(clock.now() / SECOND);
  return carrying(body, {
    "webhook-id": id,
    "webhook-timestamp": String(seconds),
    "webhook-signature": new Webhook(secret).sign(id, new Date(seconds * SECOND), body),
  });
}

function failureOf({ ok, status, headers }: Response): Undelivered | null {
  if (ok) return null;
  return {
    error: `The receiver answered ${status}${status < 400 ? ", and redirects are not followed" : ""}.`,
    final: status === 410,
    pause: (Number(headers.get("retry-after")) || 0) * SECOND,
  };
}

/** One try. Null when the receiver took it. */
export async function post(
  host: Pick<Host, "env" | "clock">,
  delivery: Delivery,
): Promise<Undelivered | null> {
  const request = requestFor(host, delivery);
  if (!(request instanceof Request)) return request;
  const timeout = new AbortController();
  const stopTimer = host.clock.after(POST_TIMEOUT, () => timeout.abort());
  try {
    const response = await fetch(request, { signal: timeout.signal });
    await response.body?.cancel();
    return failureOf(response);
  } catch {
    // The runtime's own message may quote the URL, which can be a secret.
    const what = timeout.signal.aborted
      ? `did not answer within ${formatDuration(POST_TIMEOUT)}`
      : "could not be reached";
    return { error: `The receiver ${what}.` };
  } finally {
    stopTimer();
  }
}
