import { Notice, Text } from "../../../app/console/ui/components.tsx";
import { Doorway } from "../../../app/console/ui/document.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";

/** Shown in place of the page that was asked for, which loads again once the person is signed in. */
export function SignIn({ problem, next }: { problem: string; next: string }): Markup {
  return (
    <Doorway title="Sign in">
      <p class="muted">Approve, stop and investigate what your agents do.</p>
      {problem && (
        <Notice tone="warn">
          <Text>{problem}</Text>
        </Notice>
      )}
      <form id="sign-in" class="stack" data-next={next}>
        <p class="notice bad" role="alert" hidden />
        <button type="submit" class="button primary">
          Sign in with a passkey
        </button>
      </form>
      <p class="muted small">
        No passkey yet? An admin can make you a link with <code>countersign enrol YOUR-ID</code>.
      </p>
    </Doorway>
  );
}
