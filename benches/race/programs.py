"""The programs of the race: how each is called, and how much work it gets in each race."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    name: str
    module: str
    arguments: tuple[str, ...]
    sizes: tuple[int, int, int]  # start, short, long
    native: bool = False
    source: Callable[[int], str] = lambda size: ""  # its input, as standard input and as the file `input`
    result: str = ""  # a file that it writes, compared like its output

    def size(self, length: str) -> int:
        return self.sizes[("start", "short", "long").index(length)]

    def argv(self, size: int) -> list[str]:
        return [word.replace("{size}", str(size)) for word in self.arguments]

    def stdin(self, size: int) -> bytes:
        return self.source(size).encode()


def repeated(unit: str) -> Callable[[int], str]:
    return lambda size: "".join(unit.replace("{i}", str(i)) for i in range(size))


def netlist(size: int) -> str:
    """A ring of lookup tables and flip-flops for an iCE40, wired at random."""
    dice = random.Random(1)
    cells: dict[str, object] = {}
    flop = [11 + 2 * i for i in range(size)]
    for i in range(size):
        inputs = {f"I{k}": [flop[(i + dice.randrange(1, 40)) % size]] for k in range(4)}
        cells[f"l{i}"] = {
            "type": "SB_LUT4",
            "parameters": {"LUT_INIT": f"{dice.getrandbits(16):016b}"},
            "port_directions": dict.fromkeys(inputs, "input") | {"O": "output"},
            "connections": inputs | {"O": [flop[i] - 1]},
        }
        cells[f"f{i}"] = {
            "type": "SB_DFF",
            "port_directions": {"C": "input", "D": "input", "Q": "output"},
            "connections": {"C": [2], "D": [flop[i] - 1], "Q": [flop[i]]},
        }
    ports = {"clk": {"direction": "input", "bits": [2]}, "o": {"direction": "output", "bits": [flop[0]]}}
    return json.dumps(
        {"modules": {"top": {"attributes": {"top": "1"}, "ports": ports, "cells": cells, "netnames": {}}}}
    )


TYPESCRIPT = """
export interface Row{i} { id: number; tags?: string[] }
export class Table{i}<T extends Row{i}> {
  private rows = new Map<number, T>();
  add(...rows: T[]): this { for (const row of rows) this.rows.set(row.id + {i}, row); return this; }
  async find(tag: string): Promise<T[]> { return [...this.rows.values()].filter((row) => row.tags?.includes(`${tag}-{i}`) ?? false); }
}
"""  # noqa: E501 (a line break would change the input)
C = """
long scan{i}(long *p, int n, const char *s) {
  long h = {i};
  for (int i = 0; i < n; i++) switch (s[i] & 7) {
    case 0: h += p[i] * (3 + {i}); break;
    case 1: h ^= h >> 7; break;
    case 2: for (int j = 0; j < i; j++) p[j] += h - j * {i}; break;
    case 3: if (h > 9 * {i}) return h;
    default: h = h * 31 + s[i];
  }
  return h;
}
"""
COMPILE = "clang -cc1 -triple wasm32-wasip1 -O2 -S -x c input -o -"
PLACE = "--hx1k --package tq144 --json input --asc placed.asc --seed 1 -q"
SYNTHESIS = (
    "read_verilog -sv -DSIZE={size} design.v; hierarchy -top top; proc; flatten; opt; alumacc; techmap; opt; write_blif"
)


def kernel(name: str, sizes: tuple[int, int, int], module: str = "kernels") -> Program:
    return Program(name if module == "kernels" else f"{name}-simd", module, (name, "{size}"), sizes, native=True)


APPLICATIONS = [
    Program("lua", "lua", ("work.lua", "{size}"), (1, 60, 1000), native=True),
    Program("quickjs", "quickjs", ("work.js", "{size}"), (1, 30, 500), native=True),
    Program("sqlite", "sqlite", ("work.sql", "{size}"), (1, 60, 800), native=True),
    Program("zstd", "zstd", ("{size}",), (1, 100, 900), native=True),
    Program("python", "python", ("work.py", "{size}"), (0, 20, 250)),
    Program(
        "esbuild",
        "esbuild",
        ("--loader=ts", "--minify", "--target=es2015"),
        (1, 600, 20000),
        source=repeated(TYPESCRIPT),
    ),
    Program("yosys", "yosys", ("-q", "-p", SYNTHESIS), (1, 6, 60)),
    Program("clang", "llvm", tuple(COMPILE.split()), (1, 20, 300), source=repeated(C)),
    Program("nextpnr", "nextpnr", tuple(PLACE.split()), (8, 300, 1100), source=netlist, result="placed.asc"),
]
# Built with -O0, as a test run is.
DEBUG_BUILDS = [
    Program("lua-debug", "lua-debug", ("work.lua", "{size}"), (1, 15, 150)),
    Program("sqlite-debug", "sqlite-debug", ("work.sql", "{size}"), (1, 15, 150)),
]
KERNELS = [
    kernel("trees", (1, 600, 5000)),
    kernel("sort", (1, 400, 6000)),
    kernel("pressure", (1, 60, 1200)),
    kernel("orbit", (1, 100, 1500)),
    kernel("matmul", (1, 60, 1500)),
    kernel("reduce", (1, 60, 1000)),
    kernel("matmul", (1, 60, 1500), "kernels-simd"),
    kernel("reduce", (1, 60, 1000), "kernels-simd"),
]
