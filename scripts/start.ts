import { serve } from "./serve.ts";
import { welcome } from "./welcome.ts";

const PASSED_ON = ["ORIGIN", "JWT_SECRET", "READ_TOKEN", "ALERT_URL"];
const vars = Object.fromEntries(
  PASSED_ON.filter((name) => process.env[name]).map((name) => [name, process.env[name]]),
);

await serve({ vars, args: process.argv.slice(2), keepState: true }, (stack) => console.log(welcome(stack)));
