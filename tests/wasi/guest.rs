//! A program that a test steers one call at a time. Its numbers are taken from the WASI text, not from the library.

use std::collections::HashMap;
use std::path::PathBuf;

use patchpoint::wasi::{self, WasiCtxBuilder, WasiP1Ctx};
use patchpoint::{Engine, Linker, Memory, Module, Store, Val};
use patchpoint_tests::Mode;
use tempfile::TempDir;

pub type Errno = u32;
pub const AGAIN: Errno = 6;
pub const BADF: Errno = 8;
pub const BUSY: Errno = 10;
pub const EXIST: Errno = 20;
pub const INVAL: Errno = 28;
pub const IO: Errno = 29;
pub const ISDIR: Errno = 31;
pub const LOOP: Errno = 32;
pub const NAMETOOLONG: Errno = 37;
pub const NOENT: Errno = 44;
pub const NOTDIR: Errno = 54;
pub const NOTEMPTY: Errno = 55;
pub const NOTSOCK: Errno = 57;
pub const NOTSUP: Errno = 58;
pub const OVERFLOW: Errno = 61;
pub const PERM: Errno = 63;
pub const NOTCAPABLE: Errno = 76;

// Rights.
pub const READ: u64 = 1 << 1;
pub const WRITE: u64 = 1 << 6;

// Open flags.
pub const CREATE: u32 = 1;
pub const DIRECTORY: u32 = 2;
pub const EXCLUSIVE: u32 = 4;
pub const TRUNCATE: u32 = 8;

// Lookup flags.
pub const NO_FOLLOW: u32 = 0;
pub const FOLLOW: u32 = 1;

/// The granted directory's descriptor.
pub const ROOT: u32 = 3;
/// Where tests have results put. Arguments are placed in the second page.
pub const OUT: u32 = 0;

/// What can be passed to a call: numbers as themselves, and a string as an address and a length.
pub trait Argument {
    fn push(&self, guest: &mut Guest, values: &mut Vec<Val>);
}

impl Argument for u32 {
    fn push(&self, _: &mut Guest, values: &mut Vec<Val>) {
        values.push(Val::I32(*self as i32));
    }
}

impl Argument for u64 {
    fn push(&self, _: &mut Guest, values: &mut Vec<Val>) {
        values.push(Val::I64(*self as i64));
    }
}

impl Argument for &str {
    fn push(&self, guest: &mut Guest, values: &mut Vec<Val>) {
        values.extend([guest.place(self.as_bytes()), self.len() as u32].map(|number| Val::I32(number as i32)));
    }
}

pub struct Guest {
    pub store: Store<WasiP1Ctx>,
    /// The name of the module that it imports its calls from.
    pub version: &'static str,
    linker: Linker<WasiP1Ctx>,
    /// Those that make calls, by their text.
    modules: HashMap<String, Module>,
    pub memory: Memory,
    free: u32,
    parent: TempDir,
}

impl Guest {
    /// A program that was granted one empty directory, as `/granted`.
    pub fn new() -> Self {
        Self::with(&mut WasiCtxBuilder::new())
    }

    /// One for each tier, and one whose calls come after a change of tier in mid-loop.
    pub fn in_every_tier() -> impl Iterator<Item = Self> {
        Mode::tiers().into_iter().map(|mode| Self::in_engine(&mode.engine(), &mut WasiCtxBuilder::new()))
    }

    pub fn with(builder: &mut WasiCtxBuilder) -> Self {
        Self::in_engine(&Engine::default(), builder)
    }

    pub fn in_engine(engine: &Engine, builder: &mut WasiCtxBuilder) -> Self {
        let parent = TempDir::new().unwrap();
        std::fs::create_dir(parent.path().join("granted")).unwrap();
        let context = builder.preopened_dir(parent.path().join("granted"), "/granted").unwrap().build_p1();
        let mut store = Store::new(engine, context);
        store.set_epoch_deadline(1);
        let mut linker = Linker::new(engine);
        wasi::add_to_linker(&mut linker, |context| context).unwrap();
        wasi::add_unstable_to_linker(&mut linker, |context| context).unwrap();

        let module = Module::new(engine, r#"(module (memory (export "memory") 4))"#).unwrap();
        let instance = linker.instantiate(&mut store, &module).unwrap();
        linker.instance(&mut store, "guest", instance).unwrap();
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        Self {
            store,
            version: "wasi_snapshot_preview1",
            linker,
            modules: HashMap::new(),
            memory,
            free: 1 << 16,
            parent,
        }
    }

    /// The host's path for `path` in the granted directory.
    pub fn host_path(&self, path: &str) -> PathBuf {
        self.parent.path().join("granted").join(path)
    }

    pub fn create_on_host(&self, path: &str, contents: &str) {
        let path = self.host_path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    pub fn read_on_host(&self, path: &str) -> String {
        std::fs::read_to_string(self.host_path(path)).unwrap()
    }

    /// Makes a call from a module that imports it with the types of `arguments`.
    pub fn try_call(&mut self, name: &str, arguments: &[&dyn Argument]) -> patchpoint::Result<Errno> {
        let mut values = Vec::new();
        arguments.iter().for_each(|argument| argument.push(self, &mut values));
        let types: String =
            values.iter().map(|value| if matches!(value, Val::I32(_)) { " i32" } else { " i64" }).collect();
        let operands: String = (0..values.len()).map(|index| format!("(local.get {index})")).collect();
        let version = self.version;
        let text = format!(
            r#"(module
                (import "{version}" "{name}" (func $call (param {types}) (result i32)))
                (memory (export "memory") (import "guest" "memory") 0)
                (func (export "call") (param {types}) (result i32) (local $turn i32)
                  (loop (br_if 0 (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 10))))
                  (call $call {operands})))"#
        );
        let module =
            self.modules.entry(text).or_insert_with_key(|text| Module::new(self.store.engine(), text).unwrap());
        let instance = self.linker.instantiate(&mut self.store, module).unwrap();
        let mut results = [Val::I32(0)];
        instance.get_func(&mut self.store, "call").unwrap().call(&mut self.store, &values, &mut results)?;
        let [Val::I32(errno)] = results else { unreachable!("the function above returns an i32") };
        Ok(errno as Errno)
    }

    pub fn call(&mut self, name: &str, arguments: &[&dyn Argument]) -> Result<(), Errno> {
        match self.try_call(name, arguments).unwrap() {
            0 => Ok(()),
            errno => Err(errno),
        }
    }

    /// Copies `bytes` to a fresh place in memory.
    pub fn place(&mut self, bytes: &[u8]) -> u32 {
        let address = self.free;
        self.free += (bytes.len() as u32).next_multiple_of(8);
        self.memory.data_mut(&mut self.store)[address as usize..][..bytes.len()].copy_from_slice(bytes);
        address
    }

    /// Places an array of `iovec`s, each given as an address and a length.
    pub fn place_iovecs(&mut self, buffers: &[[u32; 2]]) -> u32 {
        self.place(&buffers.as_flattened().iter().flat_map(|number| number.to_le_bytes()).collect::<Vec<_>>())
    }

    pub fn bytes(&self, address: u32, len: u32) -> &[u8] {
        &self.memory.data(&self.store)[address as usize..][..len as usize]
    }

    pub fn text(&self, address: u32, len: u32) -> String {
        String::from_utf8(self.bytes(address, len).into()).unwrap()
    }

    pub fn u32_at(&self, address: u32) -> u32 {
        u32::from_le_bytes(self.bytes(address, 4).try_into().unwrap())
    }

    pub fn u64_at(&self, address: u32) -> u64 {
        u64::from_le_bytes(self.bytes(address, 8).try_into().unwrap())
    }

    pub fn open_at(
        &mut self,
        fd: u32,
        lookup: u32,
        path: &str,
        how: u32,
        rights: u64,
        flags: u32,
    ) -> Result<u32, Errno> {
        self.call("path_open", &[&fd, &lookup, &path, &how, &rights, &0u64, &flags, &OUT])?;
        Ok(self.u32_at(OUT))
    }

    pub fn open(&mut self, path: &str, how: u32, rights: u64) -> Result<u32, Errno> {
        self.open_at(ROOT, FOLLOW, path, how, rights, 0)
    }

    /// Writes `parts` in one gathered write.
    pub fn write(&mut self, fd: u32, parts: &[&str]) -> Result<u32, Errno> {
        let buffers: Vec<_> = parts.iter().map(|part| [self.place(part.as_bytes()), part.len() as u32]).collect();
        let iovecs = self.place_iovecs(&buffers);
        self.call("fd_write", &[&fd, &iovecs, &(parts.len() as u32), &OUT])?;
        Ok(self.u32_at(OUT))
    }

    pub fn read(&mut self, fd: u32, len: u32) -> Result<String, Errno> {
        let iovecs = self.place_iovecs(&[[OUT + 8, len]]);
        self.call("fd_read", &[&fd, &iovecs, &1u32, &OUT])?;
        Ok(self.text(OUT + 8, self.u32_at(OUT)))
    }

    pub fn read_file(&mut self, path: &str) -> Result<String, Errno> {
        let fd = self.open(path, 0, READ)?;
        self.read(fd, 1000)
    }
}
