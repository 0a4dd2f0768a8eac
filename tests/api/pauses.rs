//! Code that goes on after its fuel has run out or its deadline has passed: yields, callbacks and resumable calls.

use patchpoint::{
    Caller, Config, Engine, Func, Instance, Result, ResumableCall, Store, Trap, TypedFunc, TypedResumableCall,
    UpdateDeadline, Val, bail,
};
use patchpoint_tests::Mode;

use crate::asynchronous::{finish, poll};
use crate::instantiate;

/// `work` has a counted loop that vectorizes, a leaf, calls, bulk operations and objects, with values of each class alive across them.
const PROGRAM: &str = r#"(module
  (import "host" "ask" (func $ask (param i32) (result i32)))
  (type $box (struct (field i64)))
  (memory (export "memory") 1) (global (export "global") (mut i32) (i32.const 0))
  (func $mix (param i64) (result i64) (i64.rotl (i64.mul (local.get 0) (i64.const 0x9e3779b97f4a7c15)) (i64.const 17)))
  (func $add (param $n i32) (local $at i32)
    (loop $again
      (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (local.get $n)))
      (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (i32.const 400)))))
  (func (export "work") (param $n i32) (result i64) (local $hash i64) (local $sum f64) (local $lanes v128) (local $box (ref $box))
    (memory.fill (i32.const 0) (i32.const 0) (i32.const 400))
    (loop $again
      (local.set $box (struct.new $box (local.get $hash)))
      (local.set $sum (f64.add (local.get $sum) (f64.const 1.25)))
      (local.set $lanes (i32x4.add (local.get $lanes) (i32x4.splat (call $ask (local.get $n)))))
      (call $add (local.get $n))
      (memory.copy (i32.const 1000) (i32.const 0) (local.get $n))
      (local.set $hash (call $mix (i64.add (struct.get $box 0 (local.get $box)) (i64.load (i32.const 392)))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i64.xor (i64.add (local.get $hash) (i64x2.extract_lane 1 (local.get $lanes))) (i64.reinterpret_f64 (local.get $sum))))
  (func (export "spin") (loop (br 0))))"#;

const PLENTY: u64 = 1 << 40;
const TURNS: i32 = 40;

struct Running {
    store: Store<u32>,
    instance: Instance,
    work: TypedFunc<i32, i64>,
}

fn start(config: &Config, ask: fn(Caller<'_, u32>, i32) -> Result<i32>) -> Running {
    let mut store = Store::new(&Engine::new(config).unwrap(), 0);
    let ask = Func::wrap(&mut store, ask);
    let instance = instantiate(&mut store, PROGRAM, &[ask.into()]);
    Running { work: instance.get_typed_func(&store, "work").unwrap(), store, instance }
}

fn with_fuel(mode: &Mode) -> Running {
    start(mode.config().consume_fuel(true), |_, n| Ok(n))
}

/// The deadline passes at each call of `ask`.
fn with_deadline(mode: &Mode) -> Running {
    let mut running = start(mode.config().epoch_interruption(true), |caller, n| {
        caller.engine().increment_epoch();
        Ok(n)
    });
    running.store.set_epoch_deadline(1);
    running
}

/// The result of `work` in tier 0, and its fuel.
fn reference() -> (i64, u64) {
    let Running { mut store, work, .. } = with_fuel(&Mode::tiers()[0]);
    store.set_fuel(PLENTY).unwrap();
    (work.call(&mut store, TURNS).unwrap(), PLENTY - store.get_fuel().unwrap())
}

#[test]
fn yielding_on_fuel_changes_neither_the_result_nor_the_count() {
    let (expected, fuel) = reference();
    for mode in Mode::all() {
        let Running { mut store, work, .. } = with_fuel(&mode);
        for interval in [1, 37, 5000] {
            store.fuel_async_yield_interval(Some(interval)).unwrap();
            store.set_fuel(fuel).unwrap();
            let (result, yields) = finish(work.call_async(&mut store, TURNS));
            assert_eq!((result.unwrap(), store.get_fuel().unwrap()), (expected, 0), "{mode}");
            assert!((fuel / (interval + 100)..=fuel / interval).contains(&(yields as u64)), "{mode}: {yields} yields");

            store.set_fuel(fuel - 1).unwrap();
            let error = finish(work.call_async(&mut store, TURNS)).0.unwrap_err();
            assert_eq!(error.downcast_ref(), Some(&Trap::OutOfFuel), "{mode}");
            store.set_fuel(fuel).unwrap();
            assert_eq!(work.call(&mut store, TURNS).unwrap(), expected, "{mode}");
        }
    }
}

#[test]
fn an_endless_call_that_yields_can_be_dropped() {
    let expected = reference().0;
    for mode in Mode::tiers() {
        let Running { mut store, instance, work } = with_fuel(&mode);
        store.fuel_async_yield_interval(Some(100)).and_then(|()| store.set_fuel(PLENTY)).unwrap();
        let spin = instance.get_typed_func::<(), ()>(&store, "spin").unwrap();
        let mut call = Box::pin(spin.call_async(&mut store, ()));
        assert!((0..100).all(|_| poll(call.as_mut()).is_pending()));
        drop(call);
        assert_eq!(work.call(&mut store, TURNS).unwrap(), expected, "{mode}");
    }
}

#[test]
fn a_callback_or_a_yield_moves_the_deadline() {
    let expected = reference().0;
    for mode in Mode::all() {
        let Running { mut store, work, .. } = with_deadline(&mode);
        store.epoch_deadline_callback(|mut store| {
            *store.data_mut() += 1;
            Ok(UpdateDeadline::Continue(1))
        });
        assert_eq!(work.call(&mut store, TURNS).unwrap(), expected, "{mode}");
        // Optimized code may not look again after the last turn's call.
        assert!((TURNS - 1..=TURNS).contains(&store.data().cast_signed()), "{mode}: {}", store.data());

        store.epoch_deadline_async_yield_and_update(2);
        let (result, yields) = finish(work.call_async(&mut store, TURNS));
        assert_eq!(result.unwrap(), expected, "{mode}");
        assert!((19..=21).contains(&yields), "{mode}: {yields}");

        store.epoch_deadline_trap();
        assert_eq!(work.call(&mut store, TURNS).unwrap_err().downcast_ref(), Some(&Trap::Interrupt), "{mode}");
    }
}

#[test]
fn a_callback_may_fail_and_may_not_change_what_paused_code_sees() {
    for mode in Mode::tiers() {
        let Running { mut store, instance, work } = with_deadline(&mode);
        let (memory, global) =
            (instance.get_memory(&store, "memory").unwrap(), instance.get_global(&store, "global").unwrap());
        store.epoch_deadline_callback(move |mut store| {
            let attempts = [
                work.call(&mut store, 1).map(drop),
                memory.grow(&mut store, 1).map(drop),
                global.set(&mut store, Val::I32(1)),
                store.gc(None),
            ];
            assert!(attempts.into_iter().all(|attempt| attempt.unwrap_err().to_string().contains("deadline callback")));
            bail!("too late, at {} pages", memory.size(&store))
        });
        assert_eq!(work.call(&mut store, TURNS).unwrap_err().to_string(), "too late, at 1 pages", "{mode}");
        assert_eq!(memory.grow(&mut store, 1).unwrap(), 1);

        store.epoch_deadline_async_yield_and_update(1);
        assert!(work.call(&mut store, TURNS).unwrap_err().to_string().contains("only an async call"), "{mode}");
    }
}

#[test]
fn a_resumable_call_goes_on_with_more_fuel() {
    let (expected, fuel) = reference();
    for mode in Mode::all() {
        let (Running { mut store, work, .. }, mut given) = (with_fuel(&mode), 0);
        let mut call = work.call_resumable(&mut store, TURNS).unwrap();
        let result = loop {
            match call {
                TypedResumableCall::Finished(result) => break result,
                TypedResumableCall::OutOfFuel(stopped) => {
                    let more = stopped.required_fuel() + 50;
                    given += more;
                    store.set_fuel(more).unwrap();
                    call = stopped.resume(&mut store).unwrap();
                }
                TypedResumableCall::HostTrap(stopped) => panic!("{stopped:?}"),
            }
        };
        assert_eq!((result, given - store.get_fuel().unwrap()), (expected, fuel), "{mode}");
    }
}

#[test]
fn resumable_calls_wait_side_by_side_for_results_while_the_store_collects() {
    let expected = reference().0;
    for mode in Mode::all() {
        let Running { mut store, work, .. } = start(&mode.config(), |_, n| if n % 8 == 0 { bail!(n) } else { Ok(n) });
        let mut call = work.call_resumable(&mut store, TURNS).unwrap();
        let mut others = Vec::new();
        while let TypedResumableCall::HostTrap(stopped) = call {
            let failing = Func::wrap(&mut store, |_: i32| -> Result<i32> { bail!("never") });
            let other =
                instantiate(&mut store, PROGRAM, &[failing.into()]).get_typed_func::<i32, i64>(&store, "work").unwrap();
            others.push(other.call_resumable(&mut store, 1).unwrap());
            store.gc(None).unwrap();
            let n = *stopped.host_error().downcast_ref::<i32>().unwrap();
            call = stopped.resume(&mut store, &[Val::I32(n)]).unwrap();
        }
        assert!(matches!(call, TypedResumableCall::Finished(result) if result == expected), "{mode}");
        assert_eq!(others.len(), 5);
    }
}

#[test]
fn a_resumable_call_checks_its_results_and_its_store_and_may_be_dropped() {
    let Running { mut store, work, .. } = start(Config::new().consume_fuel(true), |_, _| bail!("later"));
    let (function, mut results) = (*work.func(), [Val::I64(0)]);
    store.set_fuel(PLENTY).unwrap();
    let mut stop = |store: &mut Store<u32>| match function.call_resumable(store, &[Val::I32(1)], &mut results).unwrap()
    {
        ResumableCall::HostTrap(stopped) => stopped,
        other => panic!("{other:?}"),
    };
    let [wrong_type, too_few, elsewhere, right, _outlives_the_store] = [(); 5].map(|()| stop(&mut store));
    assert!(wrong_type.resume(&mut store, &[Val::I64(1)], &mut results).is_err());
    assert!(too_few.resume(&mut store, &[], &mut results).is_err());
    assert!(elsewhere.resume(Store::<()>::default(), &[Val::I32(1)], &mut results).is_err());
    assert!(matches!(right.resume(&mut store, &[Val::I32(1)], &mut results), Ok(ResumableCall::Finished)));
    assert_ne!(results[0].unwrap_i64(), 0);

    store.set_fuel(0).unwrap();
    let starved = work.call_resumable(&mut store, 1).unwrap();
    store.set_fuel(PLENTY).unwrap();
    assert!(work.call(&mut store, 1).unwrap_err().to_string().contains("ran out of fuel"));
    drop(starved);
    assert_eq!(work.call(&mut store, 1).unwrap_err().to_string(), "later");
    drop(store);
}
