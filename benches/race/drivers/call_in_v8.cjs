// Prints an export's result, and the seconds of the call alone. Usage: node call_in_v8.cjs MODULE EXPORT NUMBER
const { readFileSync } = require("node:fs");

const [path, name, number] = process.argv.slice(2);
const instance = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(path)));
const call = /** @type {(argument: number) => number} */ (instance.exports[name]);
const start = performance.now();
console.log(call(Number(number)), (performance.now() - start) / 1000);
