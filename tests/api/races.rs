//! Litmus tests: what two threads on one memory may never see, in each tier and while tiers change.
//!
//! A thread that waits for the other spins only briefly, so they are quick on one core too.

use patchpoint::{Instance, MemoryType, Module, SharedMemory, Store};
use patchpoint_tests::Mode;

/// `$meet` returns once the other thread has called it as often. It uses the first 256 bytes.
const MEETING: &str = r#"
    (import "" "" (memory 16 200 shared))
    (global $meetings (mut i32) (i32.const 0))
    (func $meet (param $me i32) (local $other i32) (local $seen i32) (local $spins i32)
      (local.set $other (i32.xor (local.tee $me (i32.shl (local.get $me) (i32.const 7))) (i32.const 128)))
      (global.set $meetings (i32.add (global.get $meetings) (i32.const 1)))
      (i32.atomic.store (local.get $me) (global.get $meetings))
      (drop (memory.atomic.notify (local.get $me) (i32.const 1)))
      (loop $again
        (br_if 1 (i32.ge_u (local.tee $seen (i32.atomic.load (local.get $other))) (global.get $meetings)))
        (br_if $again (i32.lt_u (local.tee $spins (i32.add (local.get $spins) (i32.const 1))) (i32.const 3000)))
        (drop (memory.atomic.wait32 (local.get $other) (local.get $seen) (i64.const -1)))
        (br $again)))"#;

/// Calls `run` with 0 and with 1 on two threads, and shows `check` their results and the words of the memory.
fn race(functions: &str, check: impl Fn([i32; 2], &[u32], &Mode)) {
    for mode in Mode::main().into_iter().chain([Mode::tier_up_after(700)]) {
        let engine = mode.engine();
        let module = Module::new(&engine, format!("(module {MEETING} {functions})")).unwrap();
        let memory = SharedMemory::new(&engine, MemoryType::shared(16, 200)).unwrap();
        let run = |me: i32| {
            let mut store = Store::new(&engine, ());
            let instance = Instance::new(&mut store, &module, &[memory.clone().into()]).unwrap();
            let outcome = instance.get_typed_func(&store, "run").unwrap().call(&mut store, me);
            // After a trap the other thread must not wait for this one.
            memory.write(128 * me as usize, &[0xff; 4]).unwrap();
            memory.atomic_notify(128 * me as u64, 1).unwrap();
            outcome.unwrap_or_else(|error| panic!("{mode}: {error:?}"))
        };
        let results = std::thread::scope(|scope| {
            [0, 1].map(|me| scope.spawn(move || run(me))).map(|thread| thread.join().unwrap())
        });
        let mut bytes = vec![0; 16 << 16];
        memory.read(0, &mut bytes).unwrap();
        check(results, &bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>(), &mode);
        assert!(module.stats().iter().all(|function| function.held_back.is_none()), "{mode}");
    }
}

/// Runs `turn` for each `$i` below `count`, and meets before each `batch` of them.
fn rounds(count: u32, batch: u32, turn: &str) -> String {
    format!(
        r#"(func (export "run") (param $me i32) (result i32) (local $i i32) (local $at i32) (local $x i32) (local $wrong i32)
             (loop $round
               (if (i32.eqz (i32.rem_u (local.get $i) (i32.const {batch}))) (then (call $meet (local.get $me))))
               {turn}
               (br_if $round (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const {count}))))
             (local.get $wrong))"#
    )
}

/// Each thread sets a flag of its own and then reads the other's. At least one must see that set.
#[test]
fn store_buffering() {
    const COUNT: u32 = 2000;
    let mine = "(i32.add (local.get $at) (i32.shl (local.get $me) (i32.const 7)))";
    let others = "(i32.sub (i32.add (local.get $at) (i32.const 128)) (i32.shl (local.get $me) (i32.const 7)))";
    for (store, load) in [
        (format!("(i32.atomic.store {mine} (i32.const 1))"), "i32.atomic.load"),
        (format!("(i32.store {mine} (i32.const 1)) (atomic.fence)"), "i32.load"),
    ] {
        let turn = format!(
            "(local.set $at (i32.shl (i32.add (local.get $i) (i32.const 1)) (i32.const 8)))
             {store} (i32.store offset=4 {mine} ({load} {others}))"
        );
        race(&rounds(COUNT, 8, &turn), |_, words, mode| {
            let both_missed = words.chunks(64).skip(1).take(COUNT as usize).filter(|it| it[1] + it[33] == 0);
            assert_eq!(both_missed.count(), 0, "{load}, {mode}");
        });
    }
}

/// Whoever sees the flag sees the data that was written before it, although it had read the old data just before.
#[test]
fn message_passing() {
    let turn = "(if (local.get $me)
          (then (i32.store (i32.const 512) (local.get $i)) (i32.atomic.store (i32.const 1024) (local.get $i)))
          (else (i32.store (i32.const 2048) (i32.load (i32.const 512)))
                (local.set $x (i32.atomic.load (i32.const 1024)))
                (local.set $wrong (i32.add (local.get $wrong) (i32.lt_u (i32.load (i32.const 512)) (local.get $x))))))";
    race(&rounds(40_000, 1000, turn), |wrong, words, mode| assert_eq!((wrong, words[128]), ([0, 0], 39_999), "{mode}"));
}

/// No plain increment under the lock is lost.
#[test]
fn a_spin_lock() {
    let turn = "(loop $spin
          (if (i32.atomic.rmw.cmpxchg (i32.const 512) (i32.const 0) (i32.const 1)) (then
            (br_if $spin (i32.and (local.tee $x (i32.add (local.get $x) (i32.const 1))) (i32.const 1023)))
            (drop (memory.atomic.wait32 (i32.const 512) (i32.const 1) (i64.const 100_000)))
            (br $spin))))
        (i32.store (i32.const 1024) (i32.add (i32.load (i32.const 1024)) (i32.const 1)))
        (i32.atomic.store (i32.const 512) (i32.const 0))";
    race(&rounds(20_000, 1000, turn), |_, words, mode| assert_eq!(words[256], 40_000, "{mode}"));
}

/// Each thread toggles a bit of its own in one word, and checks that bit in what it gets back.
#[test]
fn no_update_is_lost() {
    let turn = "(local.set $x (i32.shl (i32.const 1) (local.get $me)))
        (drop (i32.atomic.rmw.add (i32.const 512) (i32.const 3)))
        (local.set $at (i32.add (local.get $at) (i32.atomic.rmw16.sub_u (i32.const 516) (i32.const 1))))
        (local.set $wrong (i32.or (local.get $wrong) (i32.and (local.get $x) (i32.or
          (i32.atomic.rmw8.or_u (i32.const 520) (local.get $x))
          (i32.xor (i32.atomic.rmw.xor (i32.const 520) (local.get $x)) (local.get $x))))))
        (i32.store (i32.add (i32.const 1024) (i32.shl (local.get $me) (i32.const 2))) (local.get $at))";
    race(&rounds(20_000, 1000, turn), |wrong, words, mode| {
        assert_eq!((wrong, &words[128..131]), ([0, 0], &[120_000, 65536 - 40_000, 0][..]), "{mode}");
        assert_eq!(words[256] + words[257], (1..40_000).map(|taken| 65536 - taken).sum::<u32>(), "{mode}");
    });
}

/// Both grow the memory at once, and each then uses the page that the other may have added: by a load, a fill and a loop that vectors fit.
#[test]
fn each_sees_the_growth_of_the_other() {
    let turn = "(local.set $wrong (i32.add (local.get $wrong) (memory.grow (i32.const 1))))
        (local.set $at (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 1024)))
        (memory.fill (local.get $at) (i32.const 0) (i32.sub (i32.const 1024) (local.get $me)))
        (local.set $x (i32.const 0))
        (loop $sum
          (local.set $wrong (i32.add (local.get $wrong) (i32.load (i32.add (local.get $at) (local.get $x)))))
          (br_if $sum (i32.lt_u (local.tee $x (i32.add (local.get $x) (i32.const 4))) (i32.const 1024))))";
    race(&rounds(90, 3, turn), |[first, second], _, mode| assert_eq!(first + second, (16..196).sum::<i32>(), "{mode}"));
}
