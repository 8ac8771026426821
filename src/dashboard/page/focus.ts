/**
 * A browser takes the focus from a button that is removed, as Lift is with what it ended, and some take it from one that
 * is moved, as a row is when its rank changes. This gives it back to the button, or else to the part of the page around it.
 */
export function keepFocusIn(page: HTMLElement): void {
  let heirs: (HTMLElement | null)[] = [];

  page.addEventListener("focusin", ({ target }) => {
    const element = target as HTMLElement;
    if (element.closest("dialog")) return;
    heirs = element.matches("button") ? [element, element.closest("section, main")] : [];
  });
  new MutationObserver(() => {
    if (document.activeElement === document.body)
      heirs.find((element) => element?.isConnected)?.focus({ preventScroll: true });
  }).observe(page, { childList: true, subtree: true });
}
