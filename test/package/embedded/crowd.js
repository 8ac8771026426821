import assert from "node:assert/strict";
import { EXACT_OUTCOMES, outcomesOfBurst } from "./burst.js";

assert.deepEqual(await outcomesOfBurst(() => fetch(process.argv[2])), EXACT_OUTCOMES);
