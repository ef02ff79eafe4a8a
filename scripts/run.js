// node scripts/run.js TOOL|FILE [ARGS…]: sets the checkout up, then runs an installed tool or a script.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { become, findNode, installDependencies, root, toolEnvironment } from "./toolchain.js";

const [name, ...args] = process.argv.slice(2);
const node = findNode();
installDependencies(node);
const tool = join(root, "node_modules", ".bin", name);
become(node, [existsSync(tool) ? tool : join(root, name), ...args], toolEnvironment(node));
