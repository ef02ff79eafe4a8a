import { errorMessage } from "../../../kernel/model/text.ts";
import { Client } from "../client.ts";
import { Failure } from "../failure.ts";
import { bundleWorker } from "./bundle.ts";
import { devSecrets } from "./dev-secrets.ts";
import { type Runtime, type RuntimeOptions, startRuntime } from "./runtime.ts";
import { claimStateDir } from "./state-dir.ts";
import { openTcpRelay } from "./tcp-relay.ts";

export interface LocalOptions extends Omit<RuntimeOptions, "script"> {
  port: number;
  /** Names the ledgers, if the folder is new. */
  name: string;
  script?: string;
}

export interface LocalGateway {
  url: string;
  adminKey: string;
  admin: Client;
  runtime: Runtime;
  stop(): Promise<void>;
}

/** A gateway on this machine, with whatever policy its folder last had. */
export async function startLocalGateway({ port, name, ...options }: LocalOptions): Promise<LocalGateway> {
  const cleanUps: (() => unknown)[] = [claimStateDir(options.dir)];
  const stop = async (): Promise<void> => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };
  try {
    const { admin_key: adminKey, secrets } = devSecrets(options.dir);
    const vars = { GATEWAY: name, SHARDS: "4", ...secrets, ...options.vars };
    const runtime = await startRuntime({
      ...options,
      vars,
      script: options.script ?? (await bundleWorker()),
    });
    cleanUps.push(() => runtime.miniflare.dispose());
    const relay = await openTcpRelay(port, runtime.port).catch((error) => {
      throw new Failure(`Cannot listen on port ${port} (${errorMessage(error)}). Pass another with --port.`);
    });
    cleanUps.push(relay.close);
    const url = `http://127.0.0.1:${relay.port}`;
    return { url, adminKey, admin: new Client(url, adminKey), runtime, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
