import * as z from "zod";
import { secretName } from "../kernel/model/policy/schema/common.ts";
import { isRefusal } from "../kernel/model/refusal.ts";
import { formatDuration, SECOND } from "../kernel/model/time.ts";
import type { Platform } from "../kernel/runtime/host.ts";
import { readSecret } from "../kernel/upstream/secret.ts";

export const POST_TIMEOUT = 15 * SECOND;
const OWN_HEADERS =
  /^(content-.*|webhook-.*|host|connection|keep-alive|transfer-encoding|te|trailer|upgrade|expect)$/i;

/** From a header's name to the name of the secret that holds its whole value. */
export const secretHeadersSchema = z.record(z.string(), secretName).superRefine((headers, context) => {
  const names = Object.keys(headers);
  for (const name of names) {
    const complain = (message: string): void => context.addIssue({ code: "custom", path: [name], message });
    if (!/^[A-Za-z][\w.-]*$/.test(name)) complain("is not a header's name");
    else if (OWN_HEADERS.test(name)) complain("is a header that the gateway sets itself");
    else if (names.find((other) => other.toLowerCase() === name.toLowerCase()) !== name)
      complain("is given twice");
  }
});

export interface JsonPost {
  /** Who is posted to, as a sentence about them begins. */
  subject: string;
  url: string;
  body: string;
  headers?: Record<string, string>;
  secretHeaders?: Record<string, string>;
}

/** Its words are the gateway's own, and hold no URL or secret. */
export interface PostFailure {
  error: string;
  /** Absent when no answer came. */
  status?: number;
  /** How long the other side has asked to be left alone. */
  pause?: number;
}

/** One try. Null when it was taken. */
export async function postJson(
  { env, clock }: Pick<Platform, "env" | "clock">,
  { subject, url, body, headers: given, secretHeaders = {} }: JsonPost,
): Promise<PostFailure | null> {
  const headers = new Headers({ "content-type": "application/json", "user-agent": "Countersign", ...given });
  for (const [name, secret] of Object.entries(secretHeaders)) {
    const value = readSecret(env, secret);
    if (isRefusal(value)) return { error: value.detail };
    headers.set(name, value);
  }
  const timeout = new AbortController();
  const stopTimer = clock.after(POST_TIMEOUT, () => timeout.abort());
  try {
    const response = await fetch(url, {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: timeout.signal,
    });
    await response.body?.cancel();
    const { ok, status } = response;
    if (ok) return null;
    return {
      error: `${subject} answered ${status}${status < 400 ? ", and redirects are not followed" : ""}.`,
      status,
      pause: (Number(response.headers.get("retry-after")) || 0) * SECOND,
    };
  } catch {
    // The runtime's own message may quote the URL, which can be a secret.
    const what = timeout.signal.aborted
      ? `did not answer within ${formatDuration(POST_TIMEOUT)}`
      : "could not be reached";
    return { error: `${subject} ${what}.` };
  } finally {
    stopTimer();
  }
}
