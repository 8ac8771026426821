import type { ComponentChildren as Children } from "preact";
import type { UsageWindow } from "../../../operations/usage.ts";
import { formatCount } from "../../../wording.ts";
import { Row, Tag } from "../parts.tsx";
import { excessOf } from "./windows.ts";

interface WindowRowProps {
  window: UsageWindow;
  title: Children;
  note?: string;
  below?: Children;
}

/** A window's plan, and its usage against its limit. */
export function WindowRow({ window, title, note, below }: WindowRowProps) {
  const { plan, used, limit, fromTopUps, overage } = window;
  return (
    <Row
      title={[title, " ", plan && <Tag>{plan}</Tag>]}
      figure={
        <span>
          <b>{formatCount(used)}</b> of {formatCount(limit)}
        </span>
      }
      share={used && used / Math.max(used, limit)}
      color={overage > 0 ? "overage" : fromTopUps > 0 ? "fromTopUps" : "allowed"}
      note={[...excessOf(window), note].filter(Boolean).join(" · ")}
      below={below}
    />
  );
}
