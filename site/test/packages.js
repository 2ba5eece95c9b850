import { existsSync } from "node:fs";

export const NO_PACKAGES = "it needs the site's packages: npm run site";
export const packagesMissing = !process.env.CI && !existsSync(new URL("../node_modules", import.meta.url));
