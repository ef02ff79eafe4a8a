import { connect, route, showList } from "../../app/cli/client.ts";
import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import { Failure } from "../../app/cli/failure.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { type Columns, show } from "../../app/cli/output.ts";
import type { ReceiverStatus } from "./outbox.ts";
import type { TestResult } from "./receivers.ts";

const RECEIVER_COLUMNS: Columns<ReceiverStatus> = {
  RECEIVER: ({ id }) => id,
  WAITING: ({ waiting }) => waiting,
  DELIVERED: ({ delivered }) => delivered,
  DROPPED: ({ dropped }) => dropped,
  "LAST DELIVERED": ({ last_delivered_at }) => last_delivered_at,
  "LAST FAILURE": ({ last_failure }) => last_failure && `${last_failure.at} ${last_failure.error}`,
};

export const notificationsCli: CliFeature = {
  addCommands(program) {
    const notifications = program
      .command("notifications")
      .description("check webhooks and Slack messages")
      .helpGroup(HELP_GROUPS.run);

    notifications
      .command("status", { isDefault: true })
      .description("show what each receiver has taken, and what still waits for it")
      .action(() => showList("/receivers", RECEIVER_COLUMNS, "The policy has no notifications.receivers."));

    notifications
      .command("test <receiver>")
      .description("send a test message now")
      .action(async (id: string) => {
        const result = await connect().post<TestResult>(route`/receivers/${id}/test`);
        if (result.error !== null) throw new Failure(result.error, 1, result);
        show(result, () => `${id} took the test message.`);
      });
  },
};
