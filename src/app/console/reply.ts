import type { RequestContext } from "../../kernel/context.ts";
import { shorten } from "../../kernel/model/text.ts";
import { MINUTE } from "../../kernel/model/time.ts";
import type { Ticket } from "../../kernel/model/token/ticket.ts";
import { writeCookie } from "./cookies.ts";
import type { Markup } from "./ui/view.ts";

/** Three bytes a character, a third more in base64, and a cookie holds 4,096. */
const MAX_NOTICE_LENGTH = 450;

export async function html(page: Markup, status = 200): Promise<Response> {
  const text = await (await page).toString();
  return new Response(`<!doctype html>${text}`, {
    status,
    headers: { "Content-Type": "text/html; charset=utf-8" },
  });
}

export function seeOther(location: string, cookie?: string): Response {
  return new Response(null, {
    status: 303,
    headers: { Location: location, ...(cookie && { "Set-Cookie": cookie }) },
  });
}

/** Ends a form post: the browser goes to `location`, which shows the notice once. */
export function redirect(
  requestContext: RequestContext,
  location: string,
  notice: string,
  tone: Ticket<"notice">["tone"] = "good",
): Response {
  const ticket = {
    text: shorten(notice, MAX_NOTICE_LENGTH),
    tone,
    expiresAt: requestContext.clock.now() + MINUTE,
  };
  return seeOther(location, writeCookie(requestContext, "notice", ticket));
}
