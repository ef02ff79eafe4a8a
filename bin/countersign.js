#!/usr/bin/env node
import { existsSync } from "node:fs";
import module from "node:module";
import { join } from "node:path";
import {
  become,
  compileCache,
  findNode,
  installDependencies,
  root,
  toolEnvironment,
} from "../scripts/toolchain.js";

const node = findNode();
// A checkout runs its source. An installed package is built, as Node strips no types under node_modules.
const isCheckout = existsSync(join(root, "package-lock.json"));

if (node !== process.execPath) {
  become(node, process.argv.slice(1), toolEnvironment(node));
} else if (isCheckout) {
  installDependencies(node);
  module.enableCompileCache(compileCache);
  await import("../src/app/cli/main.ts");
} else {
  await import("../dist/app/cli/main.js");
}
