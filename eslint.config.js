import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import ts from "typescript-eslint";

// A folder imports only from those before it. See docs/architecture.md.
const LAYERS = [
  ...["protocol", "state", "scheduler", "handlers"],
  ...["support", "store", "broker", "replica", "client", "workers", "http", "cluster", "cli"],
];
const PURE = LAYERS.slice(0, LAYERS.indexOf("support"));
const PURE_PACKAGES = ["node:v8", "node:util", "msgpackr", "zod", "tinyqueue", "denque", "croner", "yaml", "re2js"];
const impure = "The core is pure: time and randomness come in as arguments.";

function layerRules(layer, index) {
  const later = `(\\.\\./)+(${[...LAYERS.slice(index + 1), "index\\.js"].join("|")})(/|$)`;
  const order = `src/${layer} may import only from the folders before it: ${LAYERS.join(", ")}.`;
  const patterns = [{ regex: `^${later}`, message: order }];
  const rules = {
    "no-restricted-imports": ["error", { patterns }],
    "no-restricted-syntax": [
      "error",
      { selector: `ImportExpression[source.value=/^${later.replaceAll("/", "\\x2f")}/]`, message: order },
    ],
  };
  if (PURE.includes(layer)) {
    patterns.push({ regex: `^(?!\\.|(${PURE_PACKAGES.join("|")})$)`, message: "The core does no I/O." });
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
  return { files: [`src/${layer}/**`], rules };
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
  LAYERS.map(layerRules),
  {
    files: ["dashboard/src/**/*.{ts,tsx}"],
    languageOptions: { globals: globals.browser },
    rules: {
      "@typescript-eslint/no-restricted-imports": [
        "error",
        { patterns: [{ regex: "/src/|^node:", allowTypeImports: true, message: "The dashboard runs in a browser." }] },
      ],
      "no-restricted-syntax": [
        "error",
        { selector: "[name=/^(dangerouslySetInnerHTML|innerHTML)$/]", message: "Users' text stays text." },
      ],
    },
  },
);
