import { createApp } from "./app.ts";

const { WEIR_URL = "http://127.0.0.1:8787", WEIR_TOKEN } = process.env;
createApp({ url: WEIR_URL, token: WEIR_TOKEN, timeout: "1s" }).listen(3000, "127.0.0.1");
