import { PEOPLE } from "../../core/principal.ts";
import { consoleUrl } from "../../protocols/links.ts";
import { askControl } from "../../state/links.ts";
import { readCookie, writeCookie } from "../cookies.ts";
import { href } from "../paths.ts";
import { html, seeOther } from "../reply.ts";
import { type ConsoleRoute, form } from "../route.ts";
import { Field } from "../ui/components.tsx";
import { Doorway } from "../ui/document.tsx";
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

const signOut = form({ path: "/sign-out", name: "logout", access: PEOPLE }, async ({ visit, request }) => {
  const login = readCookie(visit, request, "login");
  if (login) await askControl(visit.links, "closeLogin", login);
  const next = request.headers.has(ACCESS_HEADER) ? "/cdn-cgi/access/logout" : consoleUrl(visit.origin);
  return seeOther(next, writeCookie(visit, "login", null));
});

export const loginRoutes: ConsoleRoute[] = [enrol, signOut];
