"""Prints an export's result, and the seconds of the call alone. Usage: call_in_wasmtime.py MODULE EXPORT NUMBER"""

import sys
import time

from wasmtime import Func, Instance, Module, Store

_, path, name, number = sys.argv
store = Store()
export = Instance(store, Module.from_file(store.engine, path), []).exports(store)[name]
assert isinstance(export, Func)
start = time.perf_counter()
print(export(store, int(number)), time.perf_counter() - start)
