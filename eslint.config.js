import { readdirSync, readFileSync } from "node:fs";
import js from "@eslint/js";
import { createNodeResolver, importX } from "eslint-plugin-import-x";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

// A folder imports only from those before it. See docs/architecture.md.
const LAYERS = [
  ...["protocol", "state", "scheduler", "handlers", "features", "core"],
  ...["config", "support", "link", "loader", "store", "broker", "replica", "client", "workers", "http"],
  ...["cluster", "autoscaler", "cli"],
];
const PURE = LAYERS.slice(0, LAYERS.indexOf("config"));
const PURE_PACKAGES = [
  ...["node:v8", "node:util", "node:crypto", "msgpackr", "zod", "tinyqueue", "denque", "croner", "yaml", "re2js"],
  ...["js-tokens", "@exodus/bytes/encoding-lite.js"],
];
const impure = "The core is pure: time and randomness come in as arguments.";

const FEATURES = readdirSync(new URL("src/features", import.meta.url));

function layerRules(layer, files = [`src/${layer}/**`, `src/${layer}.ts`], more = []) {
  const names = [...LAYERS.slice(LAYERS.indexOf(layer) + 1), "index"].join("|");
  const later = `${layer === "core" ? "\\./" : "(\\.\\./)+"}(${names})(/|\\.js$)`;
  const order = `src/${layer} may import only from the folders before it: ${LAYERS.join(", ")}.`;
  // The tables carry the features' hooks, so the types of those are known below the handlers too.
  const hookTypes = "\\.\\./handlers/(feature|feature-set|step-output)\\.js";
  const patterns = [
    { regex: `^(?!${hookTypes})${later}`, message: order },
    { regex: `^(?=${hookTypes})${later}`, allowTypeImports: true, message: order },
    ...more,
  ];
  const rules = {
    "no-restricted-imports": ["error", { patterns }],
    "no-restricted-syntax": [
      "error",
      { selector: `ImportExpression[source.value=/^${later.replaceAll("/", "\\x2f")}/]`, message: order },
    ],
  };
  if (PURE.includes(layer)) {
    patterns.push({ regex: `^(?!\\.|(${PURE_PACKAGES.join("|")})$)`, message: "The core does no I/O." });
    patterns.push({ regex: "^node:crypto$", allowImportNames: ["hash"], message: impure });
    const banned = [
      "process",
      "performance",
      "crypto",
      "fetch",
      "console",
      "setTimeout",
      "setInterval",
      "setImmediate",
    ];
    rules["no-restricted-globals"] = ["error", ...banned.map((name) => ({ name, message: impure }))];
    rules["no-restricted-properties"] = [
      "error",
      { object: "Date", property: "now", message: impure },
      { object: "Math", property: "random", message: impure },
    ];
  }
  return { files, rules };
}

/** A feature imports only the features that its definition `needs`. */
function featureRules(name) {
  const definition = readFileSync(new URL(`src/features/${name}/index.ts`, import.meta.url), "utf8");
  const needs = /needs: \[([^\]]*)\]/.exec(definition)[1].match(/\w+/g) ?? [];
  const others = FEATURES.filter((other) => !needs.includes(other));
  const message = `Name that feature in the "needs" of src/features/${name}/index.ts.`;
  return layerRules("features", [`src/features/${name}/**`], [{ regex: `^\\.\\./(${others.join("|")})/`, message }]);
}

export default defineConfig(
  { ignores: ["dist", "coverage"] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_" }] },
  },
  {
    files: ["src/**/*.ts", "dashboard/src/**/*.{ts,tsx}"],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
    },
  },
  LAYERS.map((layer) => layerRules(layer)),
  FEATURES.map(featureRules),
  {
    files: ["src/**/*.ts"],
    plugins: { "import-x": importX },
    settings: {
      "import-x/extensions": [".ts"],
      "import-x/resolver-next": [createNodeResolver({ extensionAlias: { ".js": [".ts"] } })],
    },
    // It leaves out `import type`, which loads nothing: a task's row and its job's name each other.
    rules: { "import-x/no-cycle": ["error", { ignoreExternal: true }] },
  },
  {
    files: ["dashboard/src/**/*.{ts,tsx}"],
    languageOptions: { globals: globals.browser },
    rules: {
      "@typescript-eslint/no-restricted-imports": [
        "error",
        {
          patterns: [
            {
              regex: "/src/(?!protocol/(runs|status|views)$)|^node:",
              allowTypeImports: true,
              message:
                "The dashboard runs in a browser, so it takes only types, and the few modules that need nothing of Node.js.",
            },
          ],
        },
      ],
      "no-restricted-syntax": [
        "error",
        { selector: "[name=/^(dangerouslySetInnerHTML|innerHTML)$/]", message: "Users' text stays text." },
      ],
    },
  },
);
