import { serve } from "./serve.ts";
import { welcome } from "./welcome.ts";

const { ORIGIN, JWT_SECRET } = process.env;
const vars = { ...(ORIGIN && { ORIGIN }), ...(JWT_SECRET && { JWT_SECRET }) };

await serve({ vars, args: process.argv.slice(2), keepState: true }, (stack) => console.log(welcome(stack)));
