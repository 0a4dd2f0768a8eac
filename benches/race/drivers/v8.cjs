// Runs a WASI module on V8 with . preopened. Usage: node v8.cjs MODULE [ARG...]
const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");

const args = process.argv.slice(2);
const wasi = new WASI({ version: "preview1", args, preopens: { ".": "." } });
const compiled = new WebAssembly.Module(readFileSync(args[0]));
const imports = /** @type {WebAssembly.Imports} */ (wasi.getImportObject());
process.exit(wasi.start(new WebAssembly.Instance(compiled, imports)));
