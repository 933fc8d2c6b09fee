import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { Buffer: "readonly", process: "readonly" } },
    rules: {
      eqeqeq: "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": ["error", { object: "Math", property: "random", message: "Use node:crypto." }],
    },
  },
];
