// Appends to the real Ledger in a Durable Object, with nothing else around it.
import { DurableObject } from "cloudflare:workers";
import { Ledger, ledgerSchema } from "../../../src/kernel/ledger/ledger.ts";
import { checkpointAt } from "../../../src/kernel/ledger/tree.ts";
import { newHomedId } from "../../../src/kernel/model/ids.ts";
import { PolicyCache } from "../../../src/kernel/model/policy/cache.ts";
import { durableHost, platformOf } from "../../../src/kernel/runtime/host.ts";
import { metaSchema } from "../../../src/kernel/runtime/meta.ts";
import { migrate } from "../../../src/kernel/runtime/sql.ts";
import { TYPICAL_RECEIPT } from "./typical-receipt.ts";

export class Control extends DurableObject {}

export class Shard extends DurableObject {
  /** Includes growing the tree and signing one checkpoint, as an alarm job would after these appends. */
  async append(count, isFresh) {
    const host = durableHost(this.ctx, platformOf(this.env, [], new PolicyCache([])));
    migrate(host.sql, [metaSchema, ledgerSchema]);
    if (isFresh) for (const table of ["entries", "tree_nodes"]) host.sql.run(`DELETE FROM ${table}`);
    const ledger = new Ledger(host);
    ledger.open("bench/shard-0");
    for (let done = 0; done < count; done++) {
      host.sql.transaction(() => ledger.append({ ...TYPICAL_RECEIPT, id: newHomedId("rcpt", 0) }));
    }
    const { size } = ledger.head();
    await checkpointAt({ ...host, ledger }, size);
    return size;
  }
}

export default {
  async fetch(request, env) {
    const { ledger, count, isFresh } = await request.json();
    return Response.json(await env.SHARD.getByName(ledger).append(count, isFresh));
  },
};
