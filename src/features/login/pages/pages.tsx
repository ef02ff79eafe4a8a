import { readCookie, writeCookie } from "../../../app/console/cookies.ts";
import { href } from "../../../app/console/paths.ts";
import { html, seeOther } from "../../../app/console/reply.ts";
import { type ConsoleRoute, form } from "../../../app/console/route.ts";
import { Field } from "../../../app/console/ui/components.tsx";
import { SignedOutPage } from "../../../app/console/ui/document.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { ACCESS_HEADER } from "./access.ts";

const enrol: ConsoleRoute = {
  method: "get",
  path: "/enrol",
  answer: async () =>
    html(
      <SignedOutPage title="Set up your passkey">
        <form id="enrol" class="stack">
          <p class="notice bad" role="alert" hidden />
          <div class="stack" data-ready hidden>
            <p class="muted">
              It will sign you in as <strong data-person /> and prove which actions you approved. This link
              works once.
            </p>
            <Field label="Name this device (optional)">
              <input name="label" maxlength={60} placeholder="Work laptop" autocomplete="off" />
            </Field>
            <button type="submit" class="button primary">
              Create a passkey
            </button>
          </div>
        </form>
        <p class="muted small">
          Have one already? <a href={href("/")}>Sign in</a>.
        </p>
      </SignedOutPage>,
    ),
};

/** A link, since the CSP stops a form from being redirected to Access's own domain. */
function LeaveAccess(): Markup {
  return (
    <SignedOutPage title="One more step">
      <p class="muted">Your company sign-in still lets this browser in.</p>
      <a class="button primary" href="/cdn-cgi/access/logout">
        Sign out of Cloudflare Access
      </a>
    </SignedOutPage>
  );
}

const signOut = form({ path: "/sign-out", name: "logout", access: PEOPLE }, async ({ context, request }) => {
  const login = readCookie(context, request, "login");
  if (login) await askControl(context.stubs, "closeLogin", login);
  const response = request.headers.has(ACCESS_HEADER) ? await html(<LeaveAccess />) : seeOther(href("/"));
  response.headers.append("Set-Cookie", writeCookie(context, "login", null));
  return response;
});

export const loginRoutes: ConsoleRoute[] = [enrol, signOut];
