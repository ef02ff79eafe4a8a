import type { CallerContext } from "../../../kernel/context.ts";
import { ACTIVE_KILLS } from "../../../kernel/control/snapshot.ts";
import type { Coverage } from "../../../kernel/model/kill.ts";
import { hasAccess } from "../../../kernel/model/principal.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import { href, principalHref } from "../paths.ts";
import { Text } from "./components.tsx";
import { Brand, Document } from "./document.tsx";
import type { Markup, NavEntry, View } from "./view.ts";

const KILLS_IN_BANNER = 3;

function Icon({ path }: { path: string }): Markup {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={path} />
    </svg>
  );
}

export const KillIcon = (): Markup => <Icon path="M10 2.5V10M6 5a6.5 6.5 0 108 0" />;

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
          <KillIcon />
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
  navigation: NavEntry[];
}

export function Layout({ context, view, notice, navigation }: LayoutProps): Markup {
  const entries = navigation
    .filter(({ access, isShownTo }) => hasAccess(context.caller, access) && (isShownTo?.(context) ?? true))
    .sort((a, b) => a.order - b.order);
  return (
    <Document title={view.title}>
      <div class="shell">
        <header class="sidebar">
          <a class="skip" href="#main">
            Skip to the content
          </a>
          <Brand />
          <a class="button danger-outline kill-button" href={href("/kill")}>
            <KillIcon />
            Kill switch
          </a>
          <nav aria-label="Sections">
            {entries.map(({ section, label, icon, path, query }) => (
              <a href={href(path, query)} aria-current={section === view.section ? "page" : undefined}>
                <Icon path={icon} />
                {label}
              </a>
            ))}
          </nav>
        </header>
        <main id="main" data-address={view.address}>
          <KillBanner context={context} />
          <div class="content stack">
            <p id="stale" class="notice warn" role="status" hidden>
              The gateway is not answering, so this page may be out of date.
            </p>
            {notice && (
              <div id="notice" class={`notice ${notice.tone}`} role="status">
                <Text>{notice.text}</Text>
              </div>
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
