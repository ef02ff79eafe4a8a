import { isIPv6 } from "node:net";
import { errorMessage } from "../../../kernel/model/text.ts";
import { Client } from "../client.ts";
import { Failure } from "../failure.ts";
import { bundleWorker } from "./bundle.ts";
import { type CertificateFiles, ownCertificate, secureContextOf } from "./certificate.ts";
import { devSecrets } from "./dev-secrets.ts";
import { type Runtime, type RuntimeOptions, startRuntime } from "./runtime.ts";
import { claimStateDir } from "./state-dir.ts";
import { openTcpRelay } from "./tcp-relay.ts";

export interface LocalOptions extends Omit<RuntimeOptions, "script"> {
  host?: string;
  port: number;
  /** `true` takes the folder's own certificate. */
  https?: boolean | CertificateFiles;
  /** Names the ledgers, if the folder is new. */
  name: string;
  script?: string;
}

export interface LocalGateway {
  /** Plain HTTP, which is always answered on this machine. */
  url: string;
  https?: { url: string; certificate: string };
  adminKey: string;
  admin: Client;
  runtime: Runtime;
  stop(): Promise<void>;
}

const EVERY_ADDRESS = ["0.0.0.0", "::"];

/** A gateway on this machine, with whatever policy its folder last had. */
export async function startLocalGateway({
  host = "127.0.0.1",
  port,
  https,
  name,
  ...options
}: LocalOptions): Promise<LocalGateway> {
  const cleanUps: (() => unknown)[] = [claimStateDir(options.dir)];
  const stop = async (): Promise<void> => {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  };
  try {
    const { admin_key: adminKey, secrets } = devSecrets(options.dir);
    const vars = { GATEWAY: name, SHARDS: "4", ...secrets, ...options.vars };
    const address = EVERY_ADDRESS.includes(host) ? "127.0.0.1" : host;
    const files = https === true ? await ownCertificate(options.dir, address) : https || undefined;
    const tls = files && secureContextOf(files);
    const runtime = await startRuntime({
      ...options,
      takesWholeUrls: tls !== undefined,
      vars,
      script: options.script ?? (await bundleWorker()),
    });
    cleanUps.push(() => runtime.miniflare.dispose());
    const relay = await openTcpRelay({ host, port, tls }, runtime.port).catch((error) => {
      const flag = ["EADDRINUSE", "EACCES"].includes(error.code) ? "--port" : "--host";
      throw new Failure(`Cannot listen on port ${port} (${errorMessage(error)}). Pass another with ${flag}.`);
    });
    cleanUps.push(relay.close);
    const authority = `${isIPv6(address) ? `[${address}]` : address}:${relay.port}`;
    const url = `http://${authority}`;
    return {
      url,
      https: files && {
        url: `https://${authority.replace(/^127\.0\.0\.1:/, "localhost:")}`,
        certificate: files.cert,
      },
      adminKey,
      admin: new Client(url, adminKey),
      runtime,
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
