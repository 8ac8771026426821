import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { type Account, ALICE, type App } from "./app.ts";
import { Installation } from "./installation.ts";
import { copyCode, runPhp, servePhp } from "./php.ts";

/** Debian's WordPress on its own MariaDB. Alice is its admin, and `token` is an application password of hers. */
export async function startWordPress(publicUrl: string): Promise<App & { alice: Account; token: string }> {
  let token = "";
  const app = await Installation.create("wordpress", async (installation) => {
    const [site, socket] = await Promise.all([
      copyCode(installation, "/usr/share/wordpress", "site", ["wp-config.php", ".htaccess"]),
      serveDatabase(installation),
    ]);
    await writeFile(join(site, "wp-config.php"), settings(publicUrl, socket));
    await mkdir(join(site, "wp-content/mu-plugins"), { recursive: true });
    await writeFile(join(site, "wp-content/mu-plugins/offline.php"), OFFLINE);
    token = await runPhp(installation, ["-r", installer(socket)]);
    return servePhp(installation, "/wp-login.php");
  });
  return { ...app, alice: ALICE, token };
}

/** MariaDB listens only on a socket in the folder, and resolves to its path. */
async function serveDatabase(installation: Installation): Promise<string> {
  const [data, socket] = [join(installation.folder, "database"), join(installation.folder, "database.sock")];
  await mkdir(data);
  const args = ["--no-defaults", `--datadir=${data}`, `--socket=${socket}`, `--user=${userInfo().username}`];
  await installation.serve("mariadbd", [...args, "--skip-networking", "--skip-grant-tables"], () =>
    existsSync(socket),
  );
  return socket;
}

/** The first three lines are those that the preset asks for. */
const settings = (publicUrl: string, socket: string) => `<?php
define('WP_HOME', '${publicUrl}');
define('WP_SITEURL', WP_HOME);
$_SERVER['HTTP_HOST'] = '${new URL(publicUrl).host}';

define('DB_HOST', 'localhost:${socket}');
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
$table_prefix = 'wp_';
// Elsewhere, application passwords need HTTPS.
define('WP_ENVIRONMENT_TYPE', 'local');
define('DISABLE_WP_CRON', true);
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
`;

/** No update checks, pingbacks, avatars or pictures of emoji. */
const OFFLINE = `<?php
add_filter('pre_http_request', fn() => new WP_Error('offline', 'This site calls no other.'));
add_filter('pre_option_show_avatars', '__return_zero');
remove_action('wp_head', 'print_emoji_detection_script', 7);
`;

const installer = (socket: string) => `
(new mysqli('localhost', 'root', '', '', 0, '${socket}'))->query('CREATE DATABASE wordpress');
define('WP_INSTALLING', true);
require 'site/wp-load.php';
require 'site/wp-admin/includes/upgrade.php';
$alice = wp_install('Blog', '${ALICE.user}', '${ALICE.email}', false, '', '${ALICE.password}')['user_id'];
// The editor's welcome would fetch a picture from wordpress.org.
update_user_meta($alice, 'wp_persisted_preferences', ['core/edit-post' => ['welcomeGuide' => false]]);
echo WP_Application_Passwords::create_new_application_password($alice, ['name' => 'Phone'])[0];
`;
