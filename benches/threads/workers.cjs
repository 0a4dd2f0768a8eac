// `node workers.cjs FILE ARG...` runs a program that has at most one more thread at a time. That runs in a worker which is ready
// before the program starts, and is used again for each.

const { readFileSync } = require("node:fs");
const { WASI } = require("node:wasi");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");

/**
 * @param {{ module: WebAssembly.Module, memory: WebAssembly.Memory }} shared
 * @param {(argument: number) => number} spawn
 * @returns {[WASI, WebAssembly.Instance]}
 */
function instantiate({ module, memory }, spawn) {
  const wasi = new WASI({ version: "preview1", args: process.argv.slice(2) });
  const imports = { ...wasi.getImportObject(), env: { memory }, wasi: { "thread-spawn": spawn } };
  return [wasi, new WebAssembly.Instance(module, imports)];
}

if (isMainThread) {
  const module = new WebAssembly.Module(readFileSync(process.argv[2]));
  const shared = { module, memory: new WebAssembly.Memory({ initial: 2048, maximum: 4096, shared: true }) };
  const worker = new Worker(__filename, { workerData: shared });
  let threads = 0;
  worker.once("message", () => {
    const [wasi, instance] = instantiate(shared, (argument) => (worker.postMessage([++threads, argument]), threads));
    process.exit(wasi.start(instance));
  });
} else {
  const [wasi, instance] = instantiate(workerData, () => -1);
  wasi.finalizeBindings(instance);
  const start = /** @type {(number: number, argument: number) => void} */ (instance.exports.wasi_thread_start);
  parentPort?.on("message", ([number, argument]) => start(number, argument));
  parentPort?.postMessage("ready");
}
