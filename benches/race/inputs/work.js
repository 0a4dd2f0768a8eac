// Classes, maps, JSON, regular expressions and sorting, `size` times over.
/* global size */
class Account {
  /** @param {number} id @param {string} name */
  constructor(id, name) { this.id = id; this.name = name; this.entries = /** @type {number[]} */ ([]); }
  /** @param {number} amount */
  post(amount) { this.entries.push(amount); }
  get balance() { return this.entries.reduce((sum, amount) => sum + amount, 0); }
}
/** @type {(n: number) => number} */
const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));

let total = 0, seed = 42;
const next = () => (seed = (seed * 16807) % 2147483647);
for (let round = 0; round < size; round++) {
  const accounts = new Map();
  for (let i = 0; i < 1500; i++) {
    const id = next() % 97;
    if (!accounts.has(id)) accounts.set(id, new Account(id, `holder-${next().toString(36)}`));
    accounts.get(id).post((next() % 2000) - 900);
  }
  const ranked = [...accounts.values()].sort((a, b) => b.balance - a.balance);
  const text = JSON.stringify(ranked);
  total += JSON.parse(text)[0].id + (text.match(/holder-[a-m]\w+/g) ?? []).length + fib(17);
}
total;
