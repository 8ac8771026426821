/**
 * Each helper makes one login attempt at `baseUrl` as a browser with no cookies would. It resolves to the answer
 * to the POST, and does not follow a redirect. `ip` is the client's address as Cloudflare would report it.
 */

export function djangoLogin(baseUrl, { user, password, ip }) {
  const fields = { username: user, password };
  return submitForm(`${baseUrl}/admin/login/?next=/admin/`, "csrfmiddlewaretoken", fields, ip);
}

export function giteaLogin(baseUrl, { user, password, ip }) {
  return submitForm(`${baseUrl}/user/login`, "_csrf", { user_name: user, password }, ip);
}

/** Jupyter has no accounts, so a `user` is ignored. */
export function jupyterLogin(baseUrl, { password, ip }) {
  return submitForm(`${baseUrl}/login?next=%2Flab`, "_xsrf", { password }, ip);
}

/** Each of these forms posts to the URL that it came from. */
async function submitForm(url, tokenName, fields, ip) {
  const headers = { Accept: "text/html", ...(ip && { "CF-Connecting-IP": ip }) };
  const form = await fetch(url, { headers, redirect: "manual" });
  const token = new RegExp(`name="${tokenName}" value="([^"]*)"`).exec(await form.text())?.[1];
  if (token === undefined) throw new Error(`${url} answered ${form.status}, without a ${tokenName} field`);

  const cookies = form.headers.getSetCookie().map((cookie) => cookie.split(";", 1)[0]);
  return fetch(url, {
    method: "POST",
    headers: { ...headers, Cookie: cookies.join("; "), Origin: new URL(url).origin, Referer: url },
    body: new URLSearchParams({ [tokenName]: token, ...fields }),
    redirect: "manual",
  });
}
