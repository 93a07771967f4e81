import js from "@eslint/js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "write"];
const unlinkable = [
  "ExportDefaultDeclaration", "ExportAllDeclaration", "ExportSpecifier", "ImportDefaultSpecifier", "ImportNamespaceSpecifier", "ImportExpression",
  "ExportNamedDeclaration > VariableDeclaration[kind!='const']",
];

export default [
  { ignores: ["checks/"] },
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      eqeqeq: "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-var": "error",
      "no-eval": "error",
      "no-console": "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property, message: "Names must stay text: use el() from dom.js." }))],
      "no-restricted-syntax": ["error", { selector: unlinkable.join(", "), message: "The linker in document.go does not know this form." }],
    },
  },
];
