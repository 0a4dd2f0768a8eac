//! From a checked program to a module. This file has the sections.

mod body;
mod expressions;
mod globals;
mod helpers;
mod layout;
mod lines;
mod places;
mod runtime;
mod statements;

use body::{Body, Finished};
use hashbrown::HashMap;
use helpers::Helper;
use layout::Layout;
use places::Home;
use wasm_encoder::{
    CodeSection, ConstExpr, Encode, EntityType, ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType,
    ImportSection, IndirectNameMap, MemorySection, MemoryType, Module, NameMap, NameSection, TagKind, TagSection,
    TagType, TypeSection, ValType,
};

use super::diagnostics::Diagnostics;
use super::fault::AFTER_TRAP;
use super::program::{Procedure, Program};
use super::source::{ScriptText, Span};

/// After the runtime come `_start`, the procedures, and the helpers.
const START: u32 = runtime::END;
const FIRST_PROCEDURE: u32 = START + 1;

// What engines have agreed to accept.
const MOST_BODY_BYTES: usize = 7_654_321;
const MOST_LOCALS: usize = 50_000;
const MOST_ITEMS: u32 = 1_000_000;

/// The module, unless the program is too large for one.
pub fn generate(program: &Program, source: &ScriptText, errors: &mut Diagnostics) -> Option<Vec<u8>> {
    let layout = Layout::new(program);
    let mut generator = Generator::new(program, &layout);
    for ((name, parameters, results), function) in runtime::functions() {
        generator.add_function(name, parameters, results, Finished { function, names: Vec::new(), marks: Vec::new() });
    }
    generator.add_globals_and_start();
    program.procedures.iter().for_each(|procedure| generator.add_procedure(procedure, errors));
    let procedures_end = generator.code.byte_len() as u32;
    generator.add_helpers();
    let counts =
        [generator.type_count(), generator.next_function(), generator.globals.len(), program.exceptions.len() as u32];
    if counts.iter().any(|&count| count >= MOST_ITEMS) {
        let message = format!("the script has more than the limit of {MOST_ITEMS} declarations of one kind");
        errors.error(Span::default(), message);
    }
    errors.is_empty().then(|| generator.finish(source, procedures_end))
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
        let (signatures, functions, code, globals, global_homes, helpers, helper_indices) = Default::default();
        let (mut function_names, local_names, global_names, marks): (NameMap, _, _, _) = Default::default();
        runtime::IMPORTS.iter().zip(0..).for_each(|((name, ..), index)| function_names.append(index, name));
        Self {
            program,
            layout,
            types,
            signatures,
            functions,
            code,
            globals,
            global_homes,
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
        runtime::IMPORTS.len() as u32 + self.functions.len()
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
        *self.helper_indices.entry(helper).or_insert_with(|| {
            self.helpers.push(helper);
            FIRST_PROCEDURE + (self.program.procedures.len() + self.helpers.len() - 1) as u32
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
    fn add_globals_and_start(&mut self) {
        for (name, ty, value) in runtime::GLOBALS {
            self.add_global(name, ty, true, &globals::constant(ty, value.into()));
        }
        let program = self.program;
        let mut start = Body::new(self, &[]);
        for (variable, value) in &program.globals {
            let home = globals::define(&mut start, variable, *value);
            start.module.global_homes.push(home);
        }
        start.code().call(runtime::BEGIN).call(FIRST_PROCEDURE + program.main).call(runtime::FLUSH);
        let start = start.finish(None);
        self.add_function("_start", &[], &[], start);
    }

    fn add_procedure(&mut self, procedure: &Procedure, errors: &mut Diagnostics) {
        let layout = self.layout;
        let parameters = procedure.locals[..procedure.parameters].iter().flat_map(|local| layout.values(local.ty));
        let (parameters, results): (Vec<_>, Vec<_>) = (parameters.collect(), layout.values(procedure.result).collect());
        let mut body = Body::new(self, &parameters);
        statements::procedure(&mut body, procedure);
        let (locals, body) = (body.locals.len(), body.finish(Some(procedure.name.span)));
        if locals > MOST_LOCALS || body.function.byte_len() > MOST_BODY_BYTES {
            let error = errors.error(procedure.name.span, format!("`{}` is too large: split it", procedure.name.text));
            error.help(format!("a Wasm function has at most {MOST_BODY_BYTES} bytes and {MOST_LOCALS} locals"));
        }
        self.add_function(procedure.name.text, &parameters, &results, body);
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

    fn finish(mut self, source: &ScriptText, procedures_end: u32) -> Vec<u8> {
        let mut imports = ImportSection::new();
        for (name, parameters, results) in runtime::IMPORTS {
            imports.import("wasi_snapshot_preview1", name, EntityType::Function(self.signature(parameters, results)));
        }
        let mut memories = MemorySection::new();
        memories.memory(MemoryType {
            minimum: 1,
            maximum: Some(1),
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
        let (mut tags, mut tag_names) = (TagSection::new(), NameMap::new());
        for name in &self.program.exceptions {
            tag_names.append(tags.len(), name);
            tags.tag(TagType { kind: TagKind::Exception, func_type_idx: self.signature(&[], &[]) });
        }
        let mut exports = ExportSection::new();
        exports.export("memory", ExportKind::Memory, 0).export("_start", ExportKind::Func, START);
        exports.export(AFTER_TRAP, ExportKind::Func, runtime::AFTER_TRAP);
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
        module.section(&self.globals).section(&exports).section(&self.code).section(&names);

        // The code section's contents start with the number of bodies.
        let mut count = Vec::new();
        self.code.len().encode(&mut count);
        self.marks.iter_mut().for_each(|(offset, _)| *offset += count.len() as u32);
        lines::write(&mut module, source, &self.marks, procedures_end + count.len() as u32);
        module.finish()
    }
}
