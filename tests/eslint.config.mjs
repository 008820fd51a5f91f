// eslint --config tests/eslint.config.mjs tests
const globals = ["Buffer", "URL", "console", "process", "setTimeout"];

export default [
  {
    files: ["**/*.mjs"],
    languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) },
    rules: {
      eqeqeq: "error",
      "no-fallthrough": "error",
      "no-shadow": "error",
      "no-undef": "error",
      "no-unreachable": "error",
      "no-unused-vars": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
