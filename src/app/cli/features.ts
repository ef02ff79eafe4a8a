import { existsSync, readdirSync } from "node:fs";
import { extname, join } from "node:path";

const FEATURES = join(import.meta.dirname, "..", "..", "features");

/**
 * What the features export from their file of one name. Node cannot load the list in app/features.ts,
 * which leads to pages in JSX, so the command goes by the folders.
 */
export async function featureExports<Export extends object>(
  file: string,
  load: (feature: string) => Promise<Record<string, Export>>,
): Promise<Export[]> {
  const names = readdirSync(FEATURES).filter((name) =>
    existsSync(join(FEATURES, name, file + extname(import.meta.filename))),
  );
  return (await Promise.all(names.map(load))).flatMap((module) => Object.values(module));
}
