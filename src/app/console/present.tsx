import type { CallerContext, RequestContext } from "../../kernel/context.ts";
import { isRefusal, REFUSALS, type Refusal, refusalStatus } from "../../kernel/model/refusal.ts";
import { consoleUrl } from "../../kernel/protocols/links.ts";
import type { SignIn } from "../feature.ts";
import { readCookie, writeCookie } from "./cookies.ts";
import { BASE, href } from "./paths.ts";
import { html, seeOther } from "./reply.ts";
import { Notice, Prose } from "./ui/components.tsx";
import { SignedOutPage } from "./ui/document.tsx";
import { Layout } from "./ui/layout.tsx";
import type { Markup, NavEntry, View } from "./ui/view.ts";

/** Whether the page's script is asking, to refresh the live parts. */
export function isRefresh(request: Request): boolean {
  return request.headers.has("countersign-refresh");
}

export function wantsJson(request: Request): boolean {
  return request.headers.get("accept") === "application/json";
}

function jsonRefusal(refusal: Refusal): Response {
  return Response.json({ code: refusal.refused, detail: refusal.detail }, { status: refusalStatus(refusal) });
}

function Refused({ refusal }: { refusal: Refusal }): Markup {
  return (
    <>
      <Notice tone={refusal.refused === "approval_pending" ? "warn" : "bad"}>
        <Prose>{refusal.detail}</Prose>
      </Notice>
      <p>
        <a class="button" href={href("/")} data-back>
          Go back
        </a>
      </p>
    </>
  );
}

/** A signed-in person's page, or their refusal, inside the layout. */
export async function present(
  context: CallerContext,
  request: Request,
  answer: View | Refusal,
  navigation: NavEntry[],
): Promise<Response> {
  if (isRefusal(answer) && wantsJson(request)) return jsonRefusal(answer);
  const view: View = isRefusal(answer)
    ? {
        title: REFUSALS[answer.refused][1],
        status: refusalStatus(answer),
        body: <Refused refusal={answer} />,
      }
    : answer;
  // A page that refreshes itself in another tab must not swallow the notice.
  const notice = isRefresh(request) ? null : readCookie(context, request, "notice");
  const response = await html(
    <Layout context={context} view={view} notice={notice} navigation={navigation} />,
    view.status,
  );
  if (notice) response.headers.append("Set-Cookie", writeCookie(context, "notice", null));
  return response;
}

/** The refusal of someone who is not signed in, or whose request failed before that was known. */
export async function presentSignedOut(
  requestContext: RequestContext,
  request: Request,
  refusal: Refusal,
  signIn: SignIn | undefined,
): Promise<Response> {
  if (wantsJson(request)) return jsonRefusal(refusal);
  const status = refusalStatus(refusal);
  if (status !== 401 || !signIn) {
    const page = (
      <SignedOutPage title={REFUSALS[refusal.refused][1]}>
        <Refused refusal={refusal} />
      </SignedOutPage>
    );
    return html(page, status);
  }
  const here = consoleUrl(
    requestContext.origin,
    request.url.slice(requestContext.origin.length + BASE.length),
  );
  if (request.method === "GET" && !here.startsWith(requestContext.origin)) return seeOther(here);
  return request.method === "POST"
    ? signIn.page(requestContext, refusal, href("/"), "Nothing was changed.")
    : signIn.page(requestContext, refusal, here);
}
