//! The stated limits on input. Each is far above real use, and is checked before the work that it bounds.

use crate::diagnostic::{Diagnostic, Place};

const MIB: usize = 1024 * 1024;

/// The size of one file.
pub const FILE_BYTES: usize = 64 * MIB;
/// Maps and lists inside one another, aliases followed.
pub const NESTING: usize = 128;
/// The keys and values written in one document.
pub(crate) const DOCUMENT_NODES: usize = 5_000_000;
/// The keys and values that aliases may add to one file.
pub(crate) const ALIAS_NODES: usize = 1_000_000;
/// The text that aliases may add to one file.
pub(crate) const ALIAS_BYTES: usize = 64 * MIB;
/// The add-ons in one run.
pub const ADDONS: usize = 10_000;
/// The entries of one catalog.
pub(crate) const CATALOG_ENTRIES: usize = 200_000;
/// The `Catalog` documents in one run.
pub const CATALOGS: usize = 100;
/// The versions that are tried in the search for some that fit together.
pub(crate) const SOLVER_STEPS: usize = 1_000_000;
/// The text that variables may add to one Addon.
pub(crate) const VARIABLE_BYTES: usize = MIB;
/// The size to which a JSON patch's copies may bring an object.
pub(crate) const PATCHED_BYTES: usize = 4 * MIB;
/// The size of a compiled regular expression, in a patch's target or a `containerID`.
pub(crate) const PATTERN_BYTES: usize = MIB / 4;
/// The length of a CEL expression.
pub const EXPRESSION_BYTES: usize = 4096;
/// The brackets, fields and operators inside one another in a CEL expression.
pub const EXPRESSION_NESTING: u16 = 24;
/// The loops inside one another in a CEL expression, each of which multiplies its cost.
pub(crate) const EXPRESSION_LOOPS: usize = 3;

/// Refuses a file of `bytes` if that is past [`FILE_BYTES`].
pub fn check_file_size(file: &str, bytes: u64) -> Result<(), Diagnostic> {
    if bytes <= FILE_BYTES as u64 {
        return Ok(());
    }
    Err(Diagnostic::new(format!("the file is larger than the limit of {} MiB", FILE_BYTES / MIB))
        .at(Place::file(file))
        .hint("split it into smaller files"))
}
