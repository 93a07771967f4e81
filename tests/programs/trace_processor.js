// Runs the engine of Perfetto's web page without a browser: requests come from
// stdin and replies go to stdout, both in its own protocol.
//
//   node trace_processor.js FOLDER_OF_engine_bundle.js
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));

// What a web worker would have.
globalThis.self = globalThis;
globalThis.location = { href: "" };
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  open(_method, name) {
    this.response = read(name);
  }
  send() {}
};
console.log = console.error;
vm.runInThisContext(read("engine_bundle.js").toString());

// The engine is ready once nothing is left to run.
process.once("beforeExit", () => {
  const port = { postMessage: (reply) => process.stdout.write(reply) };
  globalThis.onmessage({ data: port });
  port.onmessage({ data: fs.readFileSync(0) });
});
