import { PEOPLE } from "../../core/principal.ts";
import { askControl } from "../../state/links.ts";
import { readCookie, writeCookie } from "../cookies.ts";
import { href } from "../paths.ts";
import { html, seeOther } from "../reply.ts";
import { type ConsoleRoute, form } from "../route.ts";
import { Field } from "../ui/components.tsx";
import { Doorway } from "../ui/document.tsx";
import type { Markup } from "../ui/view.ts";
import { ACCESS_HEADER } from "./access.ts";

const enrol: ConsoleRoute = {
  method: "get",
  path: "/enrol",
  answer: async () =>
    html(
      <Doorway title="Set up your passkey">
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
      </Doorway>,
    ),
};

/** A link, since the CSP stops a form from being redirected to Access's own domain. */
function LeaveAccess(): Markup {
  return (
    <Doorway title="One more step">
      <p class="muted">Your company sign-in still lets this browser in.</p>
      <a class="button primary" href="/cdn-cgi/access/logout">
        Sign out of Cloudflare Access
      </a>
    </Doorway>
  );
}

const signOut = form({ path: "/sign-out", name: "logout", access: PEOPLE }, async ({ visit, request }) => {
  const login = readCookie(visit, request, "login");
  if (login) await askControl(visit.links, "closeLogin", login);
  const response = request.headers.has(ACCESS_HEADER) ? await html(<LeaveAccess />) : seeOther(href("/"));
  response.headers.append("Set-Cookie", writeCookie(visit, "login", null));
  return response;
});

export const loginRoutes: ConsoleRoute[] = [enrol, signOut];
