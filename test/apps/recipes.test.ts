import { readFile } from "node:fs/promises";
import { beforeAll, describe } from "vitest";
import { startGitea } from "../../harness/apps/gitea.ts";
import { recipesIn } from "../support/recipe.ts";
import { byBasic, byGit } from "./presets/gitea.ts";
import { startSite, testWay } from "./site.ts";

const recipes = recipesIn(await readFile(new URL("../../docs/recipes.md", import.meta.url), "utf8"));

describe("the recipe for HTTP Basic, before Gitea", () => {
  const site = {};
  beforeAll(() => startSite(site, startGitea, recipes["HTTP Basic"]));
  testWay(site, "the API", byBasic);
  testWay(site, "git", byGit);
});
