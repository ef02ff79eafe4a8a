import * as z from "zod";
import type { PrincipalEdit } from "../../../kernel/control/people.ts";
import type { Registration } from "../../../kernel/control/principals.ts";
import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { suggestName } from "../../../kernel/model/policy/nearest.ts";
import { DEFAULT_APPROVERS } from "../../../kernel/model/policy/schema/rules.ts";
import { ADMINS, type PrincipalKind } from "../../../kernel/model/principal.ts";
import type { Refusal } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { principalId, roleNames } from "../../api/schemas.ts";
import { askChange } from "../../changes.ts";
import { afterChange } from "../changes.tsx";
import { fieldRefusal } from "../input.ts";
import { href } from "../paths.ts";
import { type ConsoleRoute, form, page } from "../route.ts";
import { Field } from "../ui/components.tsx";
import { UpstreamField } from "./keys.tsx";
import { keyView } from "./secret.tsx";

const typedId = z.string().trim().pipe(principalId);

export const typedFields = {
  roles: z
    .string()
    .default("")
    .transform((text) => text.split(/[\s,]+/).filter(Boolean))
    .pipe(roleNames),
  new_roles: z.literal("on").optional(),
  owner: typedId.optional(),
  email: z.string().trim().toLowerCase().pipe(z.email()).optional(),
};

const common = { id: typedId, roles: typedFields.roles, new_roles: typedFields.new_roles };

const registrationSchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("agent"),
    ...common,
    owner: typedFields.owner,
    upstream: z.string().optional(),
  }),
  z.object({
    kind: z.literal("person"),
    ...common,
    email: typedFields.email,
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
        <label class="choice">
          <input type="checkbox" name="new_roles" />
          Accept a role that nothing names yet
        </label>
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

/** The roles that mean something for this kind of principal: the gateway's, the policy's, and those in use. */
function knownRoles({ policy, principals }: ControlSnapshot, kind: PrincipalKind): Set<string> {
  const { rules, budgets, risk, sessions } = policy.settings;
  const selectors = [...rules, ...budgets];
  const named =
    kind === "person"
      ? [
          "admin",
          "security",
          "auditor",
          DEFAULT_APPROVERS.role,
          ...selectors.flatMap(({ approvers }) => approvers?.role ?? []),
        ]
      : [
          ...[...selectors, sessions].flatMap((one) => one?.roles ?? []),
          ...selectors.flatMap(
            ({ when = "" }) => when.match(/(?<=["'])[\w.:-]+(?=["']\s+in\s+agent\.roles)/g) ?? [],
          ),
          ...Object.keys(risk.roles),
        ];
  return new Set([
    ...named,
    ...[...principals.values()].flatMap((one) => (one.kind === kind ? one.roles : [])),
  ]);
}

/** The API lets a script name an owner or a role ahead of time. Typed by hand, that is more often a slip. */
export function slipIn(
  snapshot: ControlSnapshot,
  input: Pick<Registration, "kind" | "roles"> & Partial<PrincipalEdit>,
  acceptsNewRoles: boolean,
): Refusal | null {
  const { id, kind, roles, owner, email } = input;
  const all = [...snapshot.principals.values()];
  const people = all.filter((one) => one.kind === "person" && one.active);
  const twin = all.find((one) => one.id.toLowerCase() === id?.toLowerCase());
  const known = knownRoles(snapshot, kind);
  const unknown = acceptsNewRoles ? undefined : roles.find((role) => !known.has(role));
  return fieldRefusal({
    id: twin && `The id "${twin.id}" is taken.`,
    roles:
      unknown &&
      `Neither the policy nor any ${kind} has the role ${quoted(unknown)}.${suggestName(unknown, known)}`,
    owner:
      !!owner &&
      !people.some((one) => one.id === owner) &&
      `There is no active person ${quoted(owner)}.${suggestName(
        owner,
        people.map((one) => one.id),
      )}`,
    email: !!email && people.some((one) => one.email === email) && "Another person has that email address.",
  });
}

const register = form(
  { path: "/register", name: "principal.register", access: ADMINS, body: registrationSchema },
  async ({ context, body: { new_roles, ...input } }) =>
    slipIn(context.snapshot, input, new_roles !== undefined) ??
    afterChange(context, await askChange(context, "registerPrincipal", input), keyView),
);

export const registerRoutes: ConsoleRoute[] = [registerPage("agent"), registerPage("person"), register];
