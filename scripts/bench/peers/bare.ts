// node bare.ts DIR UPSTREAM: serves bare-worker.ts just as `countersign dev` serves the gateway.
import { join } from "node:path";
import { bundleWorker } from "../../../src/app/cli/dev/bundle.ts";
import { startLocalGateway } from "../../../src/app/cli/dev/local-gateway.ts";
import { writePrivateJson } from "../../../src/app/cli/files.ts";

const [dir, UPSTREAM] = process.argv.slice(2);
const script = await bundleWorker(join(import.meta.dirname, "bare-worker.ts"));
const { url } = await startLocalGateway({
  dir,
  port: 0,
  name: "bare",
  script,
  vars: { UPSTREAM },
  onLog: console.error,
});
writePrivateJson(join(dir, "dev.json"), { url });
