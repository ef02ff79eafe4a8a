import { writeCookie } from "../../../app/console/cookies.ts";
import { href } from "../../../app/console/paths.ts";
import { html } from "../../../app/console/reply.ts";
import { Notice, Text } from "../../../app/console/ui/components.tsx";
import { SignedOutPage } from "../../../app/console/ui/document.tsx";
import { signInSettings } from "../../../app/sign-in.ts";
import type { RequestContext } from "../../../kernel/context.ts";
import type { Refusal } from "../../../kernel/model/refusal.ts";
import { OIDC_START_PATH } from "../oidc/routes.ts";

/** Shown in place of the page that was asked for, which loads again once the person is signed in. */
export async function signInPage(
  context: RequestContext,
  { detail }: Refusal,
  next: string,
  note = "",
): Promise<Response> {
  const problem = `${detail} ${note}`.trim();
  // A stranger's page reads only what the isolate knows. Its script asks if that has no provider.
  const hasProvider = !!signInSettings(context.cache.current)?.oidc;
  const page = (
    <SignedOutPage title="Sign in">
      <p class="muted">Approve, stop and investigate what your agents do.</p>
      {problem && (
        <Notice tone="warn">
          <Text>{problem}</Text>
        </Notice>
      )}
      <a
        id="sign-in-oidc"
        class="button primary"
        href={href(OIDC_START_PATH, { next })}
        hidden={!hasProvider}
      >
        Sign in with your company account
      </a>
      <form id="sign-in" class="stack" data-next={next}>
        <p class="notice bad" role="alert" hidden />
        <button type="submit" class={hasProvider ? "button" : "button primary"}>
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
