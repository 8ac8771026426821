import { signal } from "@preact/signals";
import { Button } from "./forms.tsx";

/**
 * The key that is looked up. One from a list is exact. Text that somebody typed has no `key` until the one that it stands
 * for is found, and then stays with it, even once that key is reset and so no longer stands out.
 */
export const sought = signal<{ text: string; key?: string }>();

export function KeyLink({ name, text = name }: { name: string; text?: string }) {
  function lookUp() {
    sought.value = { text: name, key: name };
    const panel = document.getElementById("key") as HTMLElement;
    (panel.querySelector("input") as HTMLInputElement).value = name;
    panel.querySelector("button")?.focus({ preventScroll: true });
    panel.scrollIntoView();
  }
  return <Button text={text} class="key quiet" title={`Look up ${name}`} onClick={lookUp} />;
}
