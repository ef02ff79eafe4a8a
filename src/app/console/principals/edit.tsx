import * as z from "zod";
import { findPrincipal } from "../../../kernel/control/principals.ts";
import { ADMINS, type Principal } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { askChange } from "../../changes.ts";
import { afterChange } from "../changes.tsx";
import { principalHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { type ConsoleRoute, form, page } from "../route.ts";
import { Field } from "../ui/components.tsx";
import { slipIn, typedFields } from "./register.tsx";

/** A connected agent follows its person. */
export function isEditable({ active, connected }: Principal): boolean {
  return active && !connected;
}

const shown = ({ roles, owner, email }: Principal): string => JSON.stringify([roles, owner, email]);

/**
 * The form holds every role, so an old one would give back what another admin has just taken away. It comes
 * back as typed and ready to be saved, so the refusal must say what that would replace.
 */
function outdated({ id, kind, roles, owner = "none", email = "none" }: Principal): Refusal {
  const other = kind === "person" ? `Email: ${email}` : `Owner: ${owner}`;
  const now = `Roles: ${roles.join(", ") || "none"}. ${other}`;
  return refuse(
    "conflict",
    `"${id}" has been changed since this page was opened, so nothing was saved. It now has this, which saving again replaces. ${now}.`,
  );
}

const editPage = page({ path: "/principals/:id/edit", access: ADMINS }, async ({ context, param }) => {
  const principal = findPrincipal(context.snapshot, param("id"));
  if (isRefusal(principal)) return principal;
  const { id, kind, roles, owner, email } = principal;
  if (!isEditable(principal))
    return refuse("conflict", `"${id}" is deactivated, or follows the person who connected it.`);
  return {
    title: `Edit ${id}`,
    section: kind === "person" ? "people" : "agents",
    body: (
      <form method="post" action={principalHref(id, "/edit")} class="card stack narrow">
        <input type="hidden" name="shown" value={shown(principal)} />
        <Field
          label="Roles"
          hint="With commas between. Taking one away voids the unspent approvals that relied on it."
        >
          <input name="roles" value={roles.join(", ")} autocapitalize="off" spellcheck={false} />
        </Field>
        <label class="choice">
          <input type="checkbox" name="new_roles" />
          Accept a role that nothing names yet
        </label>
        {kind === "agent" && (
          <Field
            label="Owner (optional)"
            hint="With a new owner, it can no longer use the former one's accounts."
          >
            <input name="owner" value={owner} autocapitalize="off" spellcheck={false} />
          </Field>
        )}
        {kind === "person" && (
          <Field label="Email (optional)" hint="Their address for company sign-in.">
            <input type="email" name="email" value={email} />
          </Field>
        )}
        <p class="row">
          <button type="submit" class="button primary">
            Save
          </button>
          <a class="button" href={principalHref(id)}>
            Cancel
          </a>
        </p>
      </form>
    ),
  };
});

const edit = form(
  {
    path: "/principals/:id/edit",
    name: "principal.edit",
    access: ADMINS,
    body: z.object({ ...typedFields, shown: z.string() }),
  },
  async ({ context, param, body }) => {
    const before = findPrincipal(context.snapshot, param("id"));
    if (isRefusal(before)) return before;
    const { id, kind } = before;
    if (body.shown !== shown(before)) return outdated(before);
    const { roles, owner = null, email = null } = body;
    const changes = {
      ...(owner !== (before.owner ?? null) && { owner }),
      ...(email !== (before.email ?? null) && { email }),
    };
    const slip = slipIn(context.snapshot, { kind, roles, ...changes }, body.new_roles !== undefined);
    if (slip) return slip;
    const changed = await askChange(context, "editPrincipal", { id, roles, ...changes });
    return afterChange(context, changed, () => redirect(context, principalHref(id), `${id} is saved.`));
  },
);

export const editRoutes: ConsoleRoute[] = [editPage, edit];
