import type { ComponentChild as Child } from "preact";
import { useState } from "preact/hooks";
import { formatCount } from "../../wording.ts";
import { Button } from "./forms.tsx";

const ROWS_PER_PAGE = 12;

/** A list that may have thousands of items. Only one page of them is ever rendered. */
export function Paged<Item>(props: { items: Item[]; rowOf(item: Item, index: number): Child }) {
  const { items, rowOf } = props;
  const [chosenPage, turnTo] = useState(0);
  const lastPage = Math.max(0, Math.ceil(items.length / ROWS_PER_PAGE) - 1);
  const page = Math.min(chosenPage, lastPage);
  const skipped = page * ROWS_PER_PAGE;
  const shown = items.slice(skipped, skipped + ROWS_PER_PAGE);
  // A button that was disabled outright would lose the focus.
  const turn = (text: string, to: number) => {
    const isPossible = to >= 0 && to <= lastPage;
    return <Button text={text} aria-disabled={!isPossible} onClick={() => isPossible && turnTo(to)} />;
  };
  return (
    <>
      <ol>{shown.map((item, at) => rowOf(item, skipped + at))}</ol>
      {lastPage > 0 && (
        <div class="pair">
          <small role="status">
            {formatCount(skipped + 1)} to {formatCount(skipped + shown.length)} of {formatCount(items.length)}
          </small>
          {turn("Previous", page - 1)}
          {turn("Next", page + 1)}
        </div>
      )}
    </>
  );
}
