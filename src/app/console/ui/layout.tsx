import type { CallerContext } from "../../../kernel/context.ts";
import { ACTIVE_KILLS } from "../../../kernel/control/snapshot.ts";
import type { Coverage } from "../../../kernel/model/kill.ts";
import { type Access, AUDITORS, hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import { href, principalHref } from "../paths.ts";
import { Notice, Text } from "./components.tsx";
import { Brand, Document } from "./document.tsx";
import { Icon } from "./icon.tsx";
import type { Markup, Section, View } from "./view.ts";

const NAVIGATION: { section: Section; label: string; path: string; access?: Access }[] = [
  { section: "inbox", label: "Inbox", path: "/" },
  { section: "activity", label: "Activity", path: "/activity" },
  { section: "standing", label: "Standing grants", path: "/standing" },
  { section: "work", label: "Work", path: "/work" },
  { section: "agents", label: "Agents", path: "/agents" },
  { section: "people", label: "People", path: "/people" },
  { section: "keys", label: "Keys", path: "/keys" },
  { section: "policy", label: "Policy", path: "/policy", access: AUDITORS },
  { section: "changes", label: "Waiting changes", path: "/changes", access: RESPONDERS },
];

const KILLS_IN_BANNER = 3;

/** Such as "all writes" or "calls by support-bot". */
export function describeCoverage({ scope, mode }: Coverage): string {
  const calls = mode === "writes" ? "writes" : "calls";
  if (scope === "all") return `all ${calls}`;
  return `${calls} ${scope.startsWith("agent:") ? "by" : "to"} ${scope.slice(scope.indexOf(":") + 1)}`;
}

function KillBanner({ context }: { context: CallerContext }): Markup {
  const kills = context.snapshot.get(ACTIVE_KILLS);
  const more = kills.length > KILLS_IN_BANNER ? `, and ${kills.length - KILLS_IN_BANNER} more` : "";
  return (
    <div id="kill-banner" role="status" data-follows>
      {kills.length > 0 && (
        <a class="kill-banner" href={href("/kill#active-kills")}>
          <Icon name="kill" />
          <span>
            <strong>Kill switch on.</strong> Stopped:{" "}
            <Text>{kills.slice(0, KILLS_IN_BANNER).map(describeCoverage).join(", ")}</Text>
            {more}.
          </span>
        </a>
      )}
    </div>
  );
}

function Account({ context: { caller } }: { context: CallerContext }): Markup {
  return (
    <footer class="account">
      <a href={principalHref(caller.id)}>{caller.id}</a>
      <form method="post" action={href("/sign-out")}>
        <button type="submit" class="button small">
          Sign out
        </button>
      </form>
    </footer>
  );
}

interface LayoutProps {
  context: CallerContext;
  view: View;
  notice: Ticket<"notice"> | null;
}

export function Layout({ context, view, notice }: LayoutProps): Markup {
  const entries = NAVIGATION.filter(({ access = PEOPLE }) => hasAccess(context.caller, access));
  return (
    <Document title={view.title}>
      <div class="shell">
        <header class="sidebar">
          <a class="skip" href="#main">
            Skip to the content
          </a>
          <Brand />
          <a class="button danger-outline kill-button" href={href("/kill")}>
            <Icon name="kill" />
            Kill switch
          </a>
          <nav aria-label="Sections">
            {entries.map(({ section, label, path }) => (
              <a href={href(path)} aria-current={section === view.section ? "page" : undefined}>
                <Icon name={section} />
                {label}
              </a>
            ))}
          </nav>
        </header>
        <main id="main">
          <KillBanner context={context} />
          <div class="content stack">
            <p id="stale" class="notice warn" role="status" hidden>
              The gateway is not answering, so this page may be out of date.
            </p>
            {notice && (
              <Notice tone={notice.tone}>
                <Text>{notice.text}</Text>
              </Notice>
            )}
            <div class="heading">
              <div>
                <h1>
                  <Text>{view.title}</Text>
                </h1>
                {view.lead && <div class="muted">{view.lead}</div>}
              </div>
              {view.tools && <div class="row">{view.tools}</div>}
            </div>
            {view.body}
          </div>
        </main>
        <Account context={context} />
      </div>
    </Document>
  );
}
