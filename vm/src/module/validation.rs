//! Validation of bodies, in bounded memory.

use wasmparser::{
    FuncValidator, FuncValidatorAllocations, FunctionBody, Parser, Result, ValidPayload, Validator, WasmFeatures,
    WasmModuleResources,
};

use super::MOST_OPERANDS;
use super::features::check_repeated_names;
use crate::types::MOST_VALUES;

/// Whether a body stays within [`MOST_OPERANDS`]. If it does not, the rest of it is not validated.
pub(super) fn validate_body(
    validator: &mut FuncValidator<impl WasmModuleResources>,
    body: &FunctionBody,
) -> Result<bool> {
    if body.as_bytes().len() <= MOST_OPERANDS as usize / MOST_VALUES {
        return validator.validate(body).map(|()| true);
    }
    let mut reader = body.get_binary_reader();
    validator.read_locals(&mut reader)?;
    while !reader.eof() {
        reader.visit_operator(&mut validator.visitor(reader.original_position()))??;
        if validator.operand_stack_height() > MOST_OPERANDS {
            return Ok(false);
        }
    }
    reader.finish_expression(&validator.visitor(reader.original_position())).map(|()| true)
}

/// The first fault in a module's sections under these features, or else the first in its bodies. It looks no further
/// than imports that are past our limit.
pub(super) fn validate_module(bytes: &[u8], features: WasmFeatures) -> Result<()> {
    let (mut validator, mut parser, mut functions) =
        (Validator::new_with_features(features), Parser::new(0), Vec::new());
    parser.set_features(features);
    for payload in parser.parse_all(bytes) {
        let payload = payload?;
        if check_repeated_names(&payload).is_err() {
            break;
        }
        if let ValidPayload::Func(function, body) = validator.payload(&payload)? {
            functions.push((function, body));
        }
    }
    let mut allocations = FuncValidatorAllocations::default();
    for (function, body) in functions {
        let mut validator = function.into_validator(allocations);
        validate_body(&mut validator, &body)?;
        allocations = validator.into_allocations();
    }
    Ok(())
}
