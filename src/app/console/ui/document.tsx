import type { Child } from "hono/jsx";
import { shorten, visible } from "../../../kernel/model/text.ts";
import { href } from "../paths.ts";
import type { Markup } from "./view.ts";

interface Titled {
  title: string;
  children?: Child;
}

export function Document({ title, children }: Titled): Markup {
  return (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="color-scheme" content="light dark" />
        <title>{`${visible(shorten(title, 100))} · Countersign`}</title>
        <link rel="icon" href={href("/assets/logo.svg")} />
        <link rel="stylesheet" href={href("/assets/console.css")} />
        <script type="module" src={href("/assets/console.js")} />
      </head>
      <body>{children}</body>
    </html>
  );
}

export function Brand(): Markup {
  return (
    <a class="brand" href={href("/")}>
      <img src={href("/assets/logo.svg")} alt="" width="26" height="26" />
      Countersign
    </a>
  );
}

/** A page for someone who is not signed in. It tells them nothing about the gateway. */
export function SignedOutPage({ title, children }: Titled): Markup {
  return (
    <Document title={title}>
      <main class="signed-out">
        <Brand />
        <div class="card stack">
          <h1>{title}</h1>
          {children}
          <noscript>Passkeys need JavaScript.</noscript>
        </div>
      </main>
    </Document>
  );
}
