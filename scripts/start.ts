import { serve } from "./serve.ts";
import { welcome } from "./welcome.ts";

const { ORIGIN } = process.env;

await serve({ vars: ORIGIN ? { ORIGIN } : {}, args: process.argv.slice(2), keepState: true }, (stack) =>
  console.log(welcome(stack)),
);
