import { Webhook } from "standardwebhooks";
import { type PostFailure, postJson } from "../../app/posting.ts";
import { secureUrl } from "../../kernel/model/policy/schema/common.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { SECOND } from "../../kernel/model/time.ts";
import type { Host } from "../../kernel/runtime/host.ts";
import { readSecret } from "../../kernel/upstream/secret.ts";
import { consolePathOf, type NotificationEvent } from "./model/event.ts";
import { slackMessage } from "./model/slack.ts";
import type { Receiver } from "./policy-keys.ts";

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

/** One try. Null when the receiver took it. */
export async function post(
  host: Pick<Host, "env" | "clock">,
  { id, receiver, notice, origin }: Delivery,
): Promise<PostFailure | null> {
  const { env, clock } = host;
  const address = ("url" in receiver && receiver.url) || readSecret(env, String(receiver.url_secret));
  if (isRefusal(address)) return { error: address.detail };
  // A secret URL may have a token in its query, which one in a policy may not.
  if (!secureUrl.safeParse(address.split("?")[0]).success)
    return { error: `The secret ${receiver.url_secret} is not set to an https URL.` };
  const to = { subject: "The receiver", url: address };
  const url = `${origin}/gate/console${consolePathOf(notice)}`;
  if (receiver.type === "slack")
    return postJson(host, { ...to, body: JSON.stringify(slackMessage(notice, url, receiver)) });

  const secret = readSecret(env, receiver.secret);
  if (isRefusal(secret)) return { error: secret.detail };
  if (!SIGNING_SECRET.test(secret))
    return { error: `The secret ${receiver.secret} is not set to whsec_ and 24 or more bytes in base64.` };
  const body = JSON.stringify({ ...notice, data: { ...notice.data, url } });
  const seconds = Math.floor(clock.now() / SECOND);
  const headers = {
    "webhook-id": id,
    "webhook-timestamp": String(seconds),
    "webhook-signature": new Webhook(secret).sign(id, new Date(seconds * SECOND), body),
  };
  return postJson(host, { ...to, body, headers, secretHeaders: receiver.headers });
}
