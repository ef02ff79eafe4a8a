import type { MiddlewareHandler } from "hono";
import { type Assertion, AssertionError, createVerifier, type VerifierOptions } from "./verifier.ts";

export { type Assertion, AssertionError, createVerifier, type VerifierOptions };

/** Hono middleware: answers 403 unless the call came through the gateway unchanged, and sets `countersign`. */
export function countersigned(
  options: VerifierOptions,
): MiddlewareHandler<{ Variables: { countersign: Assertion } }> {
  const verify = createVerifier(options);
  return async (context, next) => {
    try {
      context.set("countersign", await verify(context.req.raw));
    } catch (error) {
      if (!(error instanceof AssertionError)) throw error;
      return context.json({ error: { code: error.code, message: error.message } }, 403);
    }
    return next();
  };
}
