import * as z from "zod";
import type { PolicyVersion } from "../../../kernel/control/policy-versions.ts";
import { POLICY } from "../../../kernel/control/snapshot.ts";
import { type WaitingPolicy, waitingPolicies } from "../../../kernel/control/waiting-policies.ts";
import { hashPolicy } from "../../../kernel/model/hash.ts";
import { loadPolicy, policyRefusal } from "../../../kernel/model/policy/load.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import { ADMINS, hasAccess, OVERSEERS } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { ChangeButtons, QuorumBadge } from "../changes.tsx";
import { href } from "../paths.ts";
import { page } from "../route.ts";
import { Badge, Card, Code, CodeBlock, Facts, NextPage, Notice, Table, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { DiffCards } from "./diff.tsx";

const VERSIONS_A_PAGE = 25;

const agreedBy = ({ consents }: WaitingPolicy): string => consents.map(({ id }) => id).join(", ");

function ShortHash({ hash }: { hash: string }): Markup {
  return <Code>{`${hash.slice(0, 19)}…`}</Code>;
}

function Unenforced({ policy }: { policy: Policy }): Markup {
  const observed = [...policy.upstreams.values()].filter(({ settings }) => settings.mode === "observe");
  const shadows = policy.rules.filter(({ shadow }) => shadow).map(({ id }) => id);
  return (
    <>
      {observed.map(({ name }) => (
        <Notice tone="warn">
          <Code>{name}</Code> is in observe mode: calls that the rules would stop are forwarded, and their
          receipts say so. Identity and the kill switch still hold.
        </Notice>
      ))}
      {shadows.length > 0 && (
        <Notice>
          Shadow rules, recorded but not enforced: <Code>{shadows.join(", ")}</Code>
        </Notice>
      )}
    </>
  );
}

function WaitingCard({ waiting, now }: { waiting: WaitingPolicy[]; now: number }): Markup {
  return (
    <Card title="Waiting for another admin">
      <Table
        rows={waiting}
        empty=""
        columns={{
          Change: ({ id }) => <a href={href(`/policy/changes/${id}`)}>See its diff and replay</a>,
          "Agreed by": (change) => <Text>{agreedBy(change)}</Text>,
          Hash: ({ text }) => <ShortHash hash={hashPolicy(text)} />,
          Lapses: ({ expiresAt }) => <Time at={expiresAt} now={now} />,
        }}
      />
    </Card>
  );
}

function VersionsCard({ versions, active }: { versions: PolicyVersion[]; active: number }): Markup {
  const last = versions.at(-1)?.version ?? 1;
  return (
    <Card title="Versions">
      <Table
        rows={versions}
        empty="No policy has been applied yet, so every call is blocked."
        columns={{
          Version: ({ version }) => (
            <span class="row">
              <a href={href(`/policy/versions/${version}`)}>Version {version}</a>
              {version === active && <Badge tone="good">Active</Badge>}
            </span>
          ),
          Activated: ({ activated_at }) => <Time at={activated_at} />,
          By: ({ activated_by }) => <Text>{activated_by}</Text>,
          Hash: ({ hash }) => <ShortHash hash={hash} />,
        }}
      />
      <NextPage href={last > 1 ? href("/policy", { before: last }) : null} />
    </Card>
  );
}

const nav = {
  section: "policy",
  label: "Policy",
  order: 80,
  icon: "M10 2.5l6 2V10c0 4-3 6.5-6 7.5-3-1-6-3.5-6-7.5V4.5z",
};

export const overviewPage = page(
  {
    path: "/policy",
    nav,
    access: OVERSEERS,
    query: z.object({ before: z.coerce.number().int().min(1).optional() }),
  },
  async ({ context: { stubs, snapshot, caller, clock }, query: { before } }) => {
    const versions = await askControl(stubs, "policyVersions", { before, limit: VERSIONS_A_PAGE });
    const waiting = hasAccess(caller, ADMINS) ? await waitingPolicies(stubs) : [];
    return {
      title: "Policy",
      section: "policy",
      lead: "A version is a file that an admin applied with countersign policy apply.",
      tools: (
        <a class="button" href={href("/policy/draft")}>
          Try a draft
        </a>
      ),
      body: [
        <Unenforced policy={snapshot.policy} />,
        waiting.length > 0 && <WaitingCard waiting={waiting} now={clock.now()} />,
        <VersionsCard versions={versions} active={snapshot.get(POLICY).version} />,
      ],
    };
  },
);

export const versionPage = page(
  { path: "/policy/versions/:version", access: OVERSEERS },
  async ({ context, param }) => {
    const version = Number(param("version")) || 0;
    const stored = await askControl(context.stubs, "policyByVersion", { version });
    if (!stored) return refuse("not_found", "The policy has no such version.");
    const previous = await askControl(context.stubs, "policyByVersion", { version: version - 1 });
    const isActive = version === context.snapshot.get(POLICY).version;
    return {
      title: `Policy version ${version}`,
      section: "policy",
      lead: previous
        ? `What it changed from version ${previous.version}, and its whole text.`
        : "The first version.",
      tools: isActive ? (
        <Badge tone="good">Active</Badge>
      ) : (
        <a class="button" href={href(`/policy/versions/${version}/replay`)}>
          Replay it against past calls
        </a>
      ),
      body: [
        <Card>
          <Facts
            facts={{
              Activated: <Time at={stored.activated_at} />,
              By: <Text>{stored.activated_by}</Text>,
              Hash: <Code>{stored.hash}</Code>,
              "To go back to it": !isActive && <Code>{`countersign policy rollback ${version}`}</Code>,
            }}
          />
        </Card>,
        previous && <DiffCards keys={context.policies.keys} before={previous.text} after={stored.text} />,
        <Card title="Text">
          <CodeBlock>{stored.text.replaceAll("\r\n", "\n").trim()}</CodeBlock>
        </Card>,
      ],
    };
  },
);

export const changePage = page(
  { path: "/policy/changes/:id", access: ADMINS },
  async ({ context, param, panels }) => {
    const change = (await waitingPolicies(context.stubs)).find(({ id }) => id === param("id"));
    if (!change)
      return refuse("not_found", "No such policy is waiting. It may have been applied or withdrawn.");
    const { id, text, consents } = change;
    const candidate = loadPolicy(text, context.policies.keys);
    if (Array.isArray(candidate)) return policyRefusal(candidate);
    return {
      title: "Waiting policy",
      section: "policy",
      lead: "What it changes from the active policy, and what it would have decided.",
      tools: <QuorumBadge context={context} change={change} />,
      body: [
        <DiffCards keys={context.policies.keys} before={context.snapshot.get(POLICY).text} after={text} />,
        await panels("candidatePolicy", { candidate, command: `countersign policy replay --change ${id}` }),
        <Card>
          <Facts
            facts={{ "Agreed by": <Text>{agreedBy(change)}</Text>, Hash: <Code>{candidate.hash}</Code> }}
          />
          <div class="row">
            <ChangeButtons id={id} mayAgree={!consents.some((consent) => consent.id === context.caller.id)} />
          </div>
        </Card>,
      ],
    };
  },
);
