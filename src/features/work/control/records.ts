import { acknowledged, type Change, makeChange } from "../../../kernel/control/change.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import type { ControlPart } from "../../../kernel/feature.ts";
import type { WorkRecord } from "../../../kernel/model/agent-record.ts";
import { AGENTS } from "../../../kernel/model/principal.ts";
import { CoalescedJob } from "./coalesced-job.ts";

/** A new record is a new epoch, which makes every isolate reload. Agents must not be able to cause many. */
const BETWEEN_EPOCHS = 500;

export type AgentRecord = [agent: string, record: WorkRecord];

const recordChange: Change<AgentRecord[], null> = {
  operation: "gate.work.record",
  access: AGENTS,
  plan({ snapshot }, { input }) {
    const inOrder = input.toSorted(
      ([, a], [, b]) => Date.parse(a.updated_at ?? "") - Date.parse(b.updated_at ?? ""),
    );
    const updated = [...new Map(inOrder)].flatMap(([id, record]) => {
      const agent = snapshot.principals.get(id);
      const isNewer = agent && (record.updated_at ?? "") > (agent.record?.updated_at ?? "");
      return isNewer ? { ...agent, record } : [];
    });
    if (updated.length === 0) return { unchanged: null };
    return {
      details: { records: Object.fromEntries(updated.map(({ id, record }) => [id, record])) },
      apply(publication) {
        for (const agent of updated) publication.principal(agent);
        return null;
      },
    };
  },
};

declare module "../../../kernel/control/operations.ts" {
  interface ControlOperations {
    /** Resolves once no shard can admit a call that was judged on an older record. */
    publishWorkRecords(control: ControlScope, records: AgentRecord[]): Promise<void>;
  }
}

export function workControl(): ControlPart {
  const waiting: AgentRecord[] = [];
  let publishing: CoalescedJob | undefined;
  function publishWorkRecords(control: ControlScope, records: AgentRecord[]): Promise<void> {
    publishing ??= new CoalescedJob(control.clock, BETWEEN_EPOCHS);
    waiting.push(...records);
    return publishing.join(async () => {
      const input = waiting.splice(0);
      await acknowledged(control, () => makeChange(control, recordChange, { actor: null, input }));
    });
  }
  return { operations: { publishWorkRecords } };
}
