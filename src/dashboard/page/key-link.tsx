import { signal } from "@preact/signals";
import { Button } from "./forms.tsx";

/**
 * The key that is looked up. One from a list is exact. Text that somebody typed has no `key` until the one that it stands
 * for is found, and then stays with it, even once that key is reset and so no longer stands out. Under a per-client rate,
 * `client` says whose windows are shown.
 */
export const sought = signal<{ text: string; key?: string; client?: string }>();

export function KeyLink({ name, text = name, client }: { name: string; text?: string; client?: string }) {
  function lookUp() {
    sought.value = { text: name, key: name, client };
    const panel = document.getElementById("key") as HTMLElement;
    (panel.querySelector("input") as HTMLInputElement).value = name;
    panel.querySelector("button")?.focus({ preventScroll: true });
    panel.scrollIntoView();
  }
  return <Button text={text} class="key quiet" title={`Look up ${name}`} onClick={lookUp} />;
}
