//! Every width of access at the end of every kind of memory, in each tier.

use patchpoint::{Global, Instance, Memory, Module, Store, Tier, Trap, TypedFunc, Val};
use patchpoint_tests::Mode;

/// How many accesses fit before the end. A quick climb reaches native code within them.
const TURNS: u64 = 12;

/// The bytes before the end that the test looks at. They are filled with a pattern of half this period.
const TAIL: usize = 512;

/// An instruction that reaches `width` bytes from `AT` and an offset.
struct Access {
    text: String,
    width: u64,
    offset: u64,
    writes: bool,
}

/// A load leaves what it read in the global `$read`, and a write stores something that depends on `$turn`.
fn accesses() -> Vec<Access> {
    const BYTE: &str = "(i32.mul (i32.add (local.get $turn) (i32.const 200)) (i32.const 0x01010101))";
    let vector = format!("(i32x4.splat {BYTE})");
    let mut forms = Vec::new();
    for (ty, shape, full) in [("i32", "i32x4", 4), ("i64", "i64x2", 8), ("f32", "f32x4", 4), ("f64", "f64x2", 8)] {
        let narrow = [1, 2, 4].into_iter().filter(|&width| width < full && ty.starts_with('i'));
        for (bits, width) in narrow.map(|width| ((8 * width).to_string(), width)).chain([(String::new(), full)]) {
            for sign in if width < full { &["_s", "_u"][..] } else { &[""] } {
                forms.push((format!("({shape}.splat ({ty}.load{bits}{sign} PLACE))"), width, false));
            }
            forms.push((format!("({ty}.store{bits} PLACE ({shape}.extract_lane 0 {vector}))"), width, true));
        }
    }
    forms.extend([("(v128.load PLACE)".into(), 16, false), (format!("(v128.store PLACE {vector})"), 16, true)]);
    let loads = ["8x8_s", "8x8_u", "16x4_s", "16x4_u", "32x2_s", "32x2_u", "64_zero"].map(|name| (name, 8));
    forms.extend(
        loads.iter().chain(&[("32_zero", 4)]).map(|(name, width)| (format!("(v128.load{name} PLACE)"), *width, false)),
    );
    for (bits, width) in [8, 16, 32, 64].map(|bits| (bits, bits / 8)) {
        forms.push((format!("(v128.load{bits}_splat PLACE)"), width, false));
        forms.push((format!("(v128.load{bits}_lane $edge OFFSET 1 AT (v128.const i64x2 0 0))"), width, false));
        forms.push((format!("(v128.store{bits}_lane $edge OFFSET 1 AT {vector})"), width, true));
    }
    // The optimizer may narrow such a load, or find no use for it.
    forms.push(("(i32x4.splat (i32.wrap_i64 (i64.load PLACE)))".into(), 8, false));
    forms.push(("(i32x4.splat (i32.and (i32.load PLACE) (i32.const 255)))".into(), 4, false));
    forms.push(("(i8x16.splat (i8x16.extract_lane_u 0 (v128.load PLACE)))".into(), 16, false));
    forms.push(("(block (result v128) (drop (i64.load PLACE)) (v128.const i64x2 1 1))".into(), 8, false));

    let mut all = Vec::new();
    for ((text, width, writes), offset) in forms.into_iter().flat_map(|form| [(form.clone(), 0), (form, 0xf001)]) {
        let text = text.replace("PLACE", "$edge OFFSET AT").replace("OFFSET", &format!("offset={offset}"));
        all.push(Access {
            text: if writes { text } else { format!("(global.set $read {text})") },
            width,
            offset,
            writes,
        });
    }
    // The optimizer writes out those of a short and constant length.
    for width in [1, 3, 8, 15, 16, 33, 64, 100] {
        let mut add = |text, writes| all.push(Access { text, width, offset: 0, writes });
        let (length, turn) = (format!("(TYPE.const {width})"), "(TYPE.add (TYPE.const 1) TURN)");
        add(format!("(memory.fill $edge AT {BYTE} {length})"), true);
        add(format!("(memory.init $edge $ramp AT (local.get $turn) (i32.const {width}))"), true);
        add(format!("(memory.copy $edge $edge AT {turn} {length})"), true);
        let read = "(global.set $read (v128.load $edge (TYPE.const 1024)))";
        add(format!("(memory.copy $edge $edge (TYPE.const 1024) AT {length}) {read}"), false);
    }
    all
}

/// Export `N` makes access `N` at some successive addresses. With no turns, it makes the last that fits and the next, at
/// constant addresses.
fn module(memories: &str, ty: &str, end: u64, accesses: &[Access]) -> String {
    let widen = |text: &str| if ty == "i32" { format!("(i32.wrap_i64 {text})") } else { text.into() };
    let function = |(index, access): (usize, &Access)| {
        let text = access.text.replace("TYPE", ty).replace("TURN", &widen("(i64.extend_i32_u (local.get $turn))"));
        let at = |address: &str| text.replace("AT", &widen(address));
        let last = end - access.width - access.offset;
        // In a memory of 4 GiB there may be no address after the last.
        let next = if last == u64::from(u32::MAX) {
            "(drop (i64.load $edge (i32.const -1)))".into()
        } else {
            at(&format!("(i64.const {})", last + 1))
        };
        format!(
            r#"(func (export "{index}") (param $at i64) (param $turns i32) (local $turn i32)
                 (global.set $done (i32.const 0))
                 (if (i32.eqz (local.get $turns)) (then {} (global.set $done (i32.const 1)) {next} (return)))
                 (loop $again {}
                   (local.set $at (i64.add (local.get $at) (i64.const 1)))
                   (global.set $done (local.tee $turn (i32.add (local.get $turn) (i32.const 1))))
                   (br_if $again (i32.lt_u (local.get $turn) (local.get $turns)))))"#,
            at(&format!("(i64.const {last})")),
            at("(local.get $at)"),
        )
    };
    let functions: String = accesses.iter().enumerate().map(function).collect();
    let ramp: String = (128..=255).map(|byte| format!("\\{byte:x}")).collect();
    format!(
        r#"{memories} (export "memory" (memory $edge)) (data $ramp "{ramp}") (data (memory $edge) ({ty}.const 0) "{ramp}")
           (global $done (export "done") (mut i32) (i32.const 0))
           (global $read (export "read") (mut v128) (v128.const i64x2 0 0)) {functions}"#
    )
}

struct Walker {
    store: Store<()>,
    memory: Memory,
    done: Global,
    read: Global,
}

/// What a call did: whether it trapped, how many accesses it made, what the last read, and the bytes before the end.
type Walk = (bool, u64, u128, Vec<u8>);

impl Walker {
    fn walk(&mut self, function: TypedFunc<(u64, u32), ()>, from: u64, turns: u64) -> Walk {
        let start = self.memory.data_size(&self.store) - TAIL;
        self.memory.write(&mut self.store, start, &pattern()).unwrap();
        let error = function.call(&mut self.store, (from, turns as u32)).err();
        assert!(error.as_ref().is_none_or(|error| error.downcast_ref() == Some(&Trap::MemoryOutOfBounds)), "{error:?}");
        let (Val::I32(done), Val::V128(read)) = (self.done.get(&self.store), self.read.get(&self.store)) else {
            panic!()
        };
        (error.is_some(), done as u64, read.as_u128(), self.memory.data(&self.store)[start..].into())
    }
}

fn pattern() -> [u8; TAIL] {
    std::array::from_fn(|index| index as u8 / 2)
}

fn check(memories: &str, ty: &str, pages: u64) {
    let (end, accesses) = (pages << 16, accesses());
    let binary = patchpoint::text::assemble(module(memories, ty, end, &accesses).as_bytes()).unwrap();
    let top = Mode::top_tier();
    // Baseline code moves up whenever the other thread is done.
    let tiers = [Some(Tier::Stack), None, Some(Tier::Bytecode), Some(top), Some(top)];
    for (mode, tier) in Mode::tiers().into_iter().zip(tiers) {
        let mut store = Store::new(&mode.engine(), ());
        let module = Module::new(store.engine(), &binary).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        let memory = instance.get_memory(&store, "memory").unwrap();
        memory.grow(&mut store, pages - 1).unwrap();
        let [done, read] = ["done", "read"].map(|name| instance.get_global(&store, name).unwrap());
        let mut walker = Walker { store, memory, done, read };
        for (index, Access { text, width, offset, writes }) in accesses.iter().enumerate() {
            let function = instance.get_typed_func(&walker.store, &index.to_string()).unwrap();
            let mut walk = |from, turns| walker.walk(function, from, turns);
            let (last, case) = (end - width - offset, format!("{text} with {mode}"));

            // The access that does not fit has no effect, not even on the bytes that are there.
            let wraps = last == u64::from(u32::MAX);
            let (trapped, done, read, bytes) = walk(last + 1 - TURNS, TURNS + u64::from(!wraps));
            assert_eq!((trapped, done), (!wraps, TURNS), "{case}");
            assert_eq!(walk(last + 1 - TURNS, TURNS), (false, TURNS, read, bytes.clone()), "{case}");
            assert_eq!(bytes.last() != pattern().last(), *writes, "{case}");
            assert_eq!(walk(last - TAIL as u64 / 2, 1).2, read, "{case}");

            let (trapped, done, ..) = walk(0, 0);
            assert_eq!((trapped, done), (true, 1), "{case}, at constant addresses");
            let far =
                [1 << 31, (1 << 32) - offset.max(&1), (1 << 32) - 1, 1 << 32, 1 << 63, offset.max(&1).wrapping_neg()];
            for address in far.into_iter().filter(|&address| address > last && (ty == "i64" || address >> 32 == 0)) {
                let (trapped, done, _, bytes) = walk(address, 1);
                assert_eq!((trapped, done, bytes), (true, 0, pattern().into()), "{case}, at {address:#x}");
            }
        }
        assert!(module.stats().iter().all(|function| tier.is_none_or(|tier| function.tier == tier)), "{mode}");
    }
}

#[test]
fn a_first_memory() {
    check("(memory $edge 1)", "i32", 2);
}

#[test]
fn a_memory_of_4_gib() {
    check("(memory $edge 1)", "i32", 1 << 16);
}

#[test]
fn a_second_memory() {
    check("(memory 3) (memory $edge 1)", "i32", 1);
}

#[test]
fn a_memory_with_64_bit_addresses() {
    check("(memory $edge i64 1)", "i64", 2);
}
