import type { ShardPart } from "../../../kernel/feature.ts";
import type { LedgerFollower } from "../../../kernel/ledger/watching.ts";
import { storedAction } from "../../../kernel/shard/actions.ts";
import { leased, unleased } from "../../../kernel/shard/scope.ts";
import { appOf } from "../policy-keys.ts";
import { deliveryJob } from "./delivery.ts";
import { addMessages, backlogOf, markDue, messagesSchema } from "./messages.ts";
import { recipientsOf } from "./situation.ts";
import { approveInSlack, denyInSlack } from "./votes.ts";

const operations = {
  approveInSlack: leased(approveInSlack),
  denyInSlack: leased(denyInSlack),
  slackBacklog: unleased(({ sql }, _input: null) => backlogOf(sql)),
};

type Operations = typeof operations;

declare module "../../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

/** An action's first receipt gives it its messages, and each later one has them drawn again. */
function follower(): LedgerFollower {
  let hasNews = false;
  return {
    wants: (policy) => appOf(policy) !== undefined,
    onBatch({ sql, clock }, snapshot, records) {
      for (const { action_id: id, refusal, details } of records.map(({ receipt }) => receipt)) {
        const isWaiting = refusal === "approval_pending";
        if (id === null || (isWaiting && !details?.opened)) continue;
        const opened = isWaiting && storedAction(sql, id);
        if (opened) addMessages(sql, clock.now(), id, recipientsOf(snapshot, opened));
        else markDue(sql, clock.now(), id);
        hasNews = true;
      }
    },
    // The delivery job has looked already by now, so the alarm rings again for it.
    async after({ clock }) {
      const at = hasNews ? clock.now() : null;
      hasNews = false;
      return at;
    },
  };
}

export function slackShard(): ShardPart {
  return { operations, schemas: [messagesSchema], follower: follower(), jobs: { slack: deliveryJob() } };
}
