import type { IssuedKey } from "../../../kernel/control/principals.ts";
import { principalHref } from "../paths.ts";
import { Card, Notice } from "../ui/components.tsx";
import type { View } from "../ui/view.ts";

interface Secret {
  title: string;
  holder: string;
  secret: string;
  advice: string;
}

/** Sent in the POST's own response, since a redirect would have to store the secret. */
export function secretView({ title, holder, secret, advice }: Secret): View {
  return {
    title,
    address: principalHref(holder),
    body: (
      <Card>
        <Notice tone="warn">This is shown once. {advice}</Notice>
        <code class="code-block text" id="secret">
          {secret}
        </code>
        <div class="row">
          <button type="button" class="button primary" data-copy={secret}>
            Copy
          </button>
          <a class="button" href={principalHref(holder)}>
            Done
          </a>
        </div>
      </Card>
    ),
  };
}

export function keyView({ id, key }: IssuedKey): View {
  return secretView({
    title: `The key of ${id}`,
    holder: id,
    secret: key,
    advice: "The gateway keeps only its hash.",
  });
}
