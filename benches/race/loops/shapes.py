"""Prints a module of loops that are too large to keep as text."""

NEXT = "(br_if 0 (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n)))"
RANDOM = "(local.tee $r (i32.add (i32.mul (local.get $r) (i32.const 1664525)) (i32.const 1013904223)))"
CALL_NEXT = "(local.set $s (call_indirect (type $t) (local.get $s) (i32.rem_u (local.get $i) (i32.const 20000))))"


def case(name: str, iterations: int, body: str) -> str:
    head = f'(func (export "{name}") (param $n i32) (result i32) (local $i i32) (local $s i32) (local $r i32)'
    return f";; run {name} {iterations}\n{head} (loop {body} {NEXT}) (local.get $s))"


def switch(arms: int, selector: str) -> str:
    step = "end (local.set $s (i32.add (i32.rotl (local.get $s) (i32.const {})) (i32.const {}))) br $done "
    table = f"{selector} br_table {' '.join(map(str, range(arms)))} "
    return (
        "block $done "
        + "block " * arms
        + table
        + "".join(step.format(arm % 31, arm * 7) for arm in range(arms))
        + "end"
    )


def small_function(k: int) -> str:
    return f"""(func $f{k} (type $t)
        (i32.store (i32.and (local.get 0) (i32.const 1020)) (local.get 0))
        (if (i32.and (local.get 0) (i32.const {1 << k % 9}))
          (then (local.set 0 (i32.mul (local.get 0) (i32.const {2 * k + 1})))))
        (i32.add (i32.rotl (local.get 0) (i32.const {k % 31})) (i32.load (i32.const {k % 255 * 4}))))"""


def statement(k: int) -> str:
    return f"""(if (i32.and (local.get $i) (i32.const {k})) (then (i32.store (i32.const {k % 999 * 4})
        (local.tee $s (i32.add (i32.add (local.get $s) (i32.const 1)) (i32.load (i32.const {k % 777 * 4})))))))"""


print("(module (memory 1) (type $t (func (param i32) (result i32)))")
print(*map(small_function, range(20000)), "(table funcref (elem", *(f"$f{k}" for k in range(20000)), "))")
print(case("arms256", 15000000, switch(256, f"(i32.shr_u {RANDOM} (i32.const 24))")))
print(case("arms4096", 12000000, switch(4096, f"(i32.shr_u {RANDOM} (i32.const 20))")))
print(case("phases", 100000000, switch(1024, "(i32.and (i32.shr_u (local.get $i) (i32.const 16)) (i32.const 1023))")))
print(case("warm-functions", 12000000, CALL_NEXT))
print(case("long-body", 60000, "".join(map(statement, range(20000)))))
print(")")
