import type { Home } from "../../model/ids.ts";
import { ADMINS } from "../../model/principal.ts";
import type { Change } from "../change.ts";
import { publishVoidings } from "../voidings.ts";
import { NOTHING_RECORDED, RESTORES } from "./marks.ts";
import { checkpointRecordOf, saveRecord } from "./recorded.ts";

/** A restore may have unspent any grant, so calls resume only once every earlier one is void. */
export const recover: Change<{ reason: string }, Home[]> = {
  operation: "gate.restore.recover",
  access: ADMINS,
  plan({ snapshot, sql }, { input: { reason }, now }) {
    const restores = snapshot.get(RESTORES);
    if (restores.length === 0) return { unchanged: [] };
    const homes = restores.map(({ home }) => home);
    const shards = homes.filter((home) => home !== "control");
    const lost_checkpoints = shards.flatMap((shard) => checkpointRecordOf(sql, shard).checkpoint ?? []);
    return {
      details: { reason, homes, lost_checkpoints },
      needsQuorum: true,
      identity: JSON.stringify(restores),
      apply(publication) {
        for (const shard of shards) {
          saveRecord(sql, shard, { ...NOTHING_RECORDED, generation: publication.epoch });
        }
        publication.set(RESTORES, []);
        const cause = "the gateway's state was restored from a backup";
        publishVoidings(snapshot, publication, [
          { scope: "all", mode: "all", at: now, cause, endsPending: true },
        ]);
        return homes;
      },
    };
  },
};
