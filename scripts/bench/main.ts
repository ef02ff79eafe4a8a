// npm run bench [-- NAME [FLAGS…]]: runs one of the scripts beside this one. The default is `gate`.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { become } from "../toolchain.js";

const names = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith(".ts") && file !== "main.ts")
  .map((file) => file.slice(0, -3));
const args = process.argv.slice(2);
const name = args[0] && !args[0].startsWith("-") ? args.shift() : "gate";

if (!names.includes(name)) {
  console.error(`There is no benchmark "${name}". There are: ${names.join(", ")}.`);
  process.exit(2);
}
become(process.execPath, [join(import.meta.dirname, `${name}.ts`), ...args], process.env);
