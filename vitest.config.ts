import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/bundle-cli.ts",
    // Generous, because no test measures time: a slow machine only takes longer.
    testTimeout: 90_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 20_000, interval: 50 } },
    // One more than CI has cores: tests also wait, on leases and on processes that start.
    maxWorkers: 3,
    // Each file has its own gateway, so files can share the loaded modules and the Worker's bundle.
    isolate: false,
    unstubGlobals: true,
  },
});
