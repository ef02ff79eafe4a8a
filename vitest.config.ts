import { defineConfig } from "vitest/config";

/** For `npm run test:quick`: the import rules, the model, a call's path and the client. */
const QUICK = [
  "test/layout.test.ts",
  "test/docs/references.test.ts",
  "test/kernel/{model,pipeline,runtime,shard,upstream}/**/*.test.ts",
  "test/kernel/protocols/http/{forwarding,graphql}.test.ts",
  "test/kernel/protocols/mcp/{actions,requests}.test.ts",
  "test/client/{client,middleware}.test.ts",
];

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === "quick" ? QUICK : ["test/**/*.test.ts"],
    globalSetup: "test/support/bundle-cli.ts",
    // Generous, because no test measures time: a slow machine only takes longer.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 20_000, interval: 50 } },
    // As many as CI has cores. More would starve the gateways, whose leases run on the real clock.
    maxWorkers: 2,
    // Each file has its own gateway, so files can share the loaded modules and the Worker's bundle.
    isolate: false,
    unstubGlobals: true,
  },
}));
