import * as z from "zod";
import { ADMINS } from "../../../kernel/model/principal.ts";
import { principalId, roleNames } from "../../api/schemas.ts";
import { askChange } from "../../changes.ts";
import { afterChange } from "../changes.tsx";
import { href } from "../paths.ts";
import { type ConsoleRoute, form, page } from "../route.ts";
import { Field } from "../ui/components.tsx";
import { UpstreamField } from "./keys.tsx";
import { keyView } from "./secret.tsx";

const typedId = z.string().trim().pipe(principalId);

const common = {
  id: typedId,
  roles: z
    .string()
    .default("")
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(roleNames),
};

const registrationSchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("agent"),
    ...common,
    owner: typedId.optional(),
    upstream: z.string().optional(),
  }),
  z.object({
    kind: z.literal("person"),
    ...common,
    email: z.string().trim().toLowerCase().pipe(z.email()).optional(),
  }),
]);

const ROLE_HINTS = {
  agent: "As the policy's rules name them, with commas between.",
  person: "Those that rules ask for, and admin, security or auditor, with commas between.",
};

function registerPage(kind: "agent" | "person"): ConsoleRoute {
  return page({ path: `/register/${kind}`, access: ADMINS }, async ({ context }) => ({
    title: kind === "agent" ? "Add an agent" : "Add a person",
    section: kind === "agent" ? "agents" : "people",
    lead:
      kind === "person" &&
      "You get their API key next. For the console, make an enrolment link on their page.",
    body: (
      <form method="post" action={href("/register")} class="card stack narrow">
        <input type="hidden" name="kind" value={kind} />
        <Field label="Id" hint="It appears in receipts, and can never be changed or used again.">
          <input name="id" required maxlength={128} autocapitalize="off" spellcheck={false} />
        </Field>
        <Field label="Roles" hint={ROLE_HINTS[kind]}>
          <input name="roles" autocapitalize="off" spellcheck={false} />
        </Field>
        {kind === "agent" ? (
          <>
            <Field label="Owner (optional)" hint="The id of the person who answers for it.">
              <input name="owner" autocapitalize="off" spellcheck={false} />
            </Field>
            <UpstreamField context={context} />
          </>
        ) : (
          <Field label="Email (optional)" hint="Their address for company sign-in.">
            <input type="email" name="email" />
          </Field>
        )}
        <p>
          <button type="submit" class="button primary">
            Register
          </button>
        </p>
      </form>
    ),
  }));
}

const register = form(
  { path: "/register", name: "principal.register", access: ADMINS, body: registrationSchema },
  async ({ context, body: input }) =>
    afterChange(context, await askChange(context, "registerPrincipal", input), keyView),
);

export const registerRoutes: ConsoleRoute[] = [registerPage("agent"), registerPage("person"), register];
