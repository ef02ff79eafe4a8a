import type { Child } from "hono/jsx";
import type { Markup } from "./view.ts";

interface PostButtonProps {
  action: string;
  /** A question to confirm first, for what cannot be undone. */
  confirm?: string;
  look?: "primary" | "danger-outline";
  children?: Child;
}

/** A form that is only a button. */
export function PostButton({ action, confirm, look, children }: PostButtonProps): Markup {
  return (
    <form method="post" action={action} data-confirm={confirm}>
      <button type="submit" class={`button small ${look ?? ""}`}>
        {children}
      </button>
    </form>
  );
}
