import { z } from "zod";
import { type Refusal, refusalStatus } from "../../kernel/model/refusal.ts";
import { Prose } from "./ui/components.tsx";

const causesSchema = z.record(z.string(), z.string()).catch({});

export interface RefusedForm {
  /** The path that it was posted to. */
  action: string;
  /** The address of the page that holds it. */
  from: string;
  typed: URLSearchParams;
  refusal: Refusal;
}

/** A page that answers a post has the post's address, so its forms name the page that they belong to. */
export const FROM_FIELD = "_from";

const AS_HTML = { html: true };

/** `HTMLRewriter` escapes an attribute's quotes, and leaves its ampersands as they are. */
const asAttribute = (text: string): string => text.replaceAll("&", "&amp;");

function toggle(element: Element, attribute: string, isOn: boolean): void {
  if (isOn) element.setAttribute(attribute, "");
  else element.removeAttribute(attribute);
}

/** The page that a refused form came from, with what was typed put back and each cause beside its field. */
export function refill(page: Response, { action, from, typed, refusal }: RefusedForm): Response {
  const causes = new Map(Object.entries(causesSchema.parse(refusal.facts?.fields)));
  const form = `form[method="post"][action=${JSON.stringify(action)}]`;
  const nameOf = (element: Element): string => element.getAttribute("name") ?? "";
  let choice: string | null = null;

  function restore(element: Element): void {
    const name = nameOf(element);
    const type = element.getAttribute("type") ?? element.tagName;
    const value = typed.get(name) ?? "";
    if (type === "hidden" || type === "button" || type === "submit") return;
    if (type === "select") choice = value;
    // A parser drops the first line break of a text area.
    else if (type === "textarea") element.setInnerContent(`\n${value}`);
    else if (type === "checkbox" || type === "radio")
      toggle(element, "checked", typed.getAll(name).includes(element.getAttribute("value") ?? "on"));
    else element.setAttribute("value", asAttribute(value));
    const cause = causes.get(name);
    if (!cause || type === "radio") return;
    element.setAttribute("aria-invalid", "true").setAttribute("autofocus", "");
    const beside = (
      <small class="field-error">
        <Prose>{cause}</Prose>
      </small>
    );
    element.after(String(beside), AS_HTML);
  }

  const notice = (
    <div id="notice" class="notice bad" role="alert" data-address={from}>
      <Prose>{refusal.detail}</Prose>
    </div>
  );
  return new HTMLRewriter()
    .on("#notice", { element: (earlier) => void earlier.remove() })
    .on(".heading", { element: (heading) => void heading.before(String(notice), AS_HTML) })
    .on(`details[data-holds=${JSON.stringify(action)}]`, { element: (fold) => toggle(fold, "open", true) })
    .on('form[method="post"]', {
      element: (one) =>
        void one.append(String(<input type="hidden" name={FROM_FIELD} value={from} />), AS_HTML),
    })
    .on(`${form} [name]`, { element: restore })
    .on(`${form} option`, {
      element: (option) =>
        toggle(option, "selected", option.getAttribute("value") === asAttribute(choice ?? "")),
    })
    .transform(new Response(page.body, { status: refusalStatus(refusal), headers: page.headers }));
}
