import { writeCookie } from "../../../app/console/cookies.ts";
import { html } from "../../../app/console/reply.ts";
import { Notice, Text } from "../../../app/console/ui/components.tsx";
import { SignedOutPage } from "../../../app/console/ui/document.tsx";
import type { RequestContext } from "../../../kernel/context.ts";
import type { Refusal } from "../../../kernel/model/refusal.ts";

/** Shown in place of the page that was asked for, which loads again once the person is signed in. */
export async function signInPage(
  context: RequestContext,
  { detail }: Refusal,
  next: string,
  note = "",
): Promise<Response> {
  const problem = `${detail} ${note}`.trim();
  const page = (
    <SignedOutPage title="Sign in">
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
    </SignedOutPage>
  );
  const response = await html(page, 401);
  if (detail) response.headers.append("Set-Cookie", writeCookie(context, "login", null));
  return response;
}
