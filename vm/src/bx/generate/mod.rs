//! From a checked program to a module. This file has the sections.

mod body;
mod calls;
mod expressions;
mod faults;
mod globals;
mod helpers;
mod indexing;
mod layout;
mod lines;
mod places;
mod statements;
mod strings;

use body::{Body, Finished};
use hashbrown::HashMap;
use helpers::Helper;
use layout::Layout;
use places::Home;
use strings::Literals;
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, Encode, EntityType, ExportKind, ExportSection,
    FunctionSection, GlobalSection, GlobalType, ImportSection, IndirectNameMap, MemorySection, MemoryType, Module,
    NameMap, NameSection, TagKind, TagSection, TagType, TypeSection, ValType,
};

use super::diagnostics::Diagnostics;
use super::fault::AFTER_TRAP;
use super::program::{Procedure, Program};
use super::source::{Sources, Span};

// What engines have agreed to accept.
const MOST_BODY_BYTES: usize = 7_654_321;
const MOST_LOCALS: usize = 50_000;
const MOST_ITEMS: u32 = 1_000_000;

/// The module, unless the program is too large for one.
///
/// After the imports come `_start`, the export for a host to call after a trap, the script's procedures, the library's,
/// and the helpers.
pub fn generate(program: &Program, sources: &Sources, errors: &mut Diagnostics) -> Option<Vec<u8>> {
    let layout = Layout::new(program);
    let mut generator = Generator::new(program, &layout);
    generator.add_globals_and_exports(errors);
    let (own, library) = program.procedures.split_at(program.own_procedures());
    own.iter().for_each(|procedure| generator.add_procedure(procedure, false, errors));
    let procedures_end = generator.code.byte_len() as u32;
    library.iter().for_each(|procedure| generator.add_procedure(procedure, true, errors));
    generator.add_helpers();
    let counts =
        [generator.type_count(), generator.next_function(), generator.globals.len(), program.exceptions.len() as u32];
    if counts.iter().any(|&count| count >= MOST_ITEMS) {
        let message = format!("the script has more than the limit of {MOST_ITEMS} declarations of one kind");
        errors.error(Span::default(), message);
    }
    errors.is_empty().then(|| generator.finish(sources, procedures_end))
}

struct Generator<'p, 's> {
    program: &'p Program<'s>,
    layout: &'p Layout<'p, 's>,
    types: TypeSection,
    signatures: HashMap<(Vec<ValType>, Vec<ValType>), u32>,
    functions: FunctionSection,
    code: CodeSection,
    globals: GlobalSection,
    global_homes: Vec<Home>,
    literals: Literals<'s>,
    helpers: Vec<Helper>,
    helper_indices: HashMap<Helper, u32>,
    function_names: NameMap,
    local_names: IndirectNameMap,
    global_names: NameMap,
    /// As a body's, with offsets from the first body in `code`.
    marks: Vec<(u32, u32)>,
}

impl<'p, 's> Generator<'p, 's> {
    fn new(program: &'p Program<'s>, layout: &'p Layout<'p, 's>) -> Self {
        let mut types = TypeSection::new();
        if layout.definitions().len() > 0 {
            types.ty().rec(layout.definitions());
        }
        let (signatures, functions, code, globals, global_homes, literals, helpers, helper_indices) =
            Default::default();
        let (mut function_names, local_names, global_names, marks): (NameMap, _, _, _) = Default::default();
        program.imports.iter().zip(0..).for_each(|(call, index)| function_names.append(index, call.name));
        Self {
            program,
            layout,
            types,
            signatures,
            functions,
            code,
            globals,
            global_homes,
            literals,
            helpers,
            helper_indices,
            function_names,
            local_names,
            global_names,
            marks,
        }
    }

    fn type_count(&self) -> u32 {
        (self.layout.definitions().len() + self.signatures.len()) as u32
    }

    fn next_function(&self) -> u32 {
        self.start() + self.functions.len()
    }

    /// The index of `_start`.
    fn start(&self) -> u32 {
        self.program.imports.len() as u32
    }

    /// The index of a procedure's function.
    fn function_of(&self, procedure: u32) -> u32 {
        self.start() + 2 + procedure
    }

    fn signature(&mut self, parameters: &[ValType], results: &[ValType]) -> u32 {
        let next = self.type_count();
        *self.signatures.entry((parameters.into(), results.into())).or_insert_with(|| {
            self.types.ty().function(parameters.iter().copied(), results.iter().copied());
            next
        })
    }

    /// The index of a helper, which is written after the procedures.
    fn helper(&mut self, helper: Helper) -> u32 {
        let next = self.function_of((self.program.procedures.len() + self.helpers.len()) as u32);
        *self.helper_indices.entry(helper).or_insert_with(|| {
            self.helpers.push(helper);
            next
        })
    }

    fn add_function(&mut self, name: &str, parameters: &[ValType], results: &[ValType], body: Finished) {
        let (index, ty) = (self.next_function(), self.signature(parameters, results));
        self.functions.function(ty);
        self.code.function(&body.function);
        self.function_names.append(index, name);
        if !body.names.is_empty() {
            let mut names = NameMap::new();
            body.names.iter().for_each(|(local, name)| names.append(*local, name));
            self.local_names.append(index, &names);
        }
        let start = (self.code.byte_len() - body.function.byte_len()) as u32;
        self.marks.extend(body.marks.iter().map(|&(offset, place)| (start + offset, place)));
    }

    fn add_global(&mut self, name: &str, val_type: ValType, mutable: bool, value: &ConstExpr) -> u32 {
        self.global_names.append(self.globals.len(), name);
        self.globals.global(GlobalType { val_type, mutable, shared: false }, value);
        self.globals.len() - 1
    }

    /// `_start` makes the globals that no constant expression can, runs `main`, and flushes.
    fn add_globals_and_exports(&mut self, errors: &mut Diagnostics) {
        for (name, ty) in faults::GLOBALS {
            self.add_global(name, ty, true, &globals::constant(ty, 0));
        }
        let program = self.program;
        let mut start = Body::new(self, &[]);
        start.declare_literals();
        for (variable, value) in &program.globals {
            let (was_small, home) = (start.fits(), globals::define(&mut start, variable, value));
            start.module.global_homes.push(home);
            if was_small && !start.fits() {
                let error = errors.error(variable.name.span, "the first values of the globals are too large");
                error.help("keep the data in a string or a file");
            }
        }
        start.call_procedure(program.main);
        start.flush();
        let start = start.finish(None);
        self.add_function("_start", &[], &[], start);

        let mut after_trap = Body::new(self, &[]);
        after_trap.after_trap();
        let after_trap = after_trap.finish(None);
        self.add_function("bx.after_trap", &[], &[ValType::I32, ValType::I64, ValType::I64], after_trap);
    }

    /// The library's have no lines, so a backtrace leaves them out.
    fn add_procedure(&mut self, procedure: &Procedure<'s>, is_library: bool, errors: &mut Diagnostics) {
        let layout = self.layout;
        let parameters = procedure.locals[..procedure.parameters].iter().flat_map(|local| layout.values(local.ty));
        let (parameters, results): (Vec<_>, Vec<_>) = (parameters.collect(), layout.values(procedure.result).collect());
        let mut body = Body::new(self, &parameters);
        statements::procedure(&mut body, procedure, is_library);
        if !body.fits() {
            let error = errors.error(procedure.name.span, format!("`{}` is too large: split it", procedure.name.text));
            error.help(format!("a Wasm function has at most {MOST_BODY_BYTES} bytes and {MOST_LOCALS} locals"));
        }
        let body = body.finish((!is_library).then_some(procedure.name.span));
        let prefix = if is_library { "bx." } else { "" };
        self.add_function(&[prefix, procedure.name.text].concat(), &parameters, &results, body);
    }

    /// One may ask for further ones.
    fn add_helpers(&mut self) {
        let mut written = 0;
        while let Some(&helper) = self.helpers.get(written) {
            let (parameters, results) = helper.signature(self.layout);
            let mut body = Body::new(self, &parameters);
            body.helper(helper);
            let body = body.finish(None);
            self.add_function(&helper.name(self.layout), &parameters, &results, body);
            written += 1;
        }
    }

    fn finish(mut self, sources: &Sources, procedures_end: u32) -> Vec<u8> {
        let mut imports = ImportSection::new();
        for call in &self.program.imports {
            let [parameters, results] = [call.parameters, &[call.result]].map(|slots| self.layout.slots(slots));
            imports.import(
                "wasi_snapshot_preview1",
                call.name,
                EntityType::Function(self.signature(&parameters, &results)),
            );
        }
        let mut memories = MemorySection::new();
        memories.memory(MemoryType { minimum: 1, maximum: None, memory64: false, shared: false, page_size_log2: None });
        let (mut tags, mut tag_names) = (TagSection::new(), NameMap::new());
        for name in &self.program.exceptions {
            tag_names.append(tags.len(), name);
            tags.tag(TagType { kind: TagKind::Exception, func_type_idx: self.signature(&[], &[]) });
        }
        let mut exports = ExportSection::new();
        exports.export("memory", ExportKind::Memory, 0).export("_start", ExportKind::Func, self.start());
        exports.export(AFTER_TRAP, ExportKind::Func, self.start() + 1);
        let mut names = NameSection::new();
        names.functions(&self.function_names);
        names.locals(&self.local_names);
        names.globals(&self.global_names);
        names.tags(&tag_names);

        let mut module = Module::new();
        module.section(&self.types).section(&imports).section(&self.functions).section(&memories);
        if !tags.is_empty() {
            module.section(&tags);
        }
        module.section(&self.globals).section(&exports);
        if self.layout.has_strings {
            module.section(&DataCountSection { count: 1 }).section(&self.code);
            module.section(DataSection::new().passive(self.literals.bytes));
        } else {
            module.section(&self.code);
        }
        module.section(&names);

        // The code section's contents start with the number of bodies.
        let mut count = Vec::new();
        self.code.len().encode(&mut count);
        self.marks.iter_mut().for_each(|(offset, _)| *offset += count.len() as u32);
        lines::write(&mut module, sources, &self.marks, procedures_end + count.len() as u32);
        module.finish()
    }
}
