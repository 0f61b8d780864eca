//! Typed reading of Helm's own files, of which we need a few fields.

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

type Result<T> = std::result::Result<T, Box<serde_saphyr::Error>>;

/// Of two equal keys the last wins, as in Helm.
pub(crate) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    read_with(bytes, DuplicateKeyPolicy::LastWins)
}

/// For a large file that a program wrote. Letting the last key win would hold every map in memory.
pub(crate) fn read_streaming<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    read_with(bytes, DuplicateKeyPolicy::FirstWins)
}

fn read_with<T: DeserializeOwned>(bytes: &[u8], duplicate_keys: DuplicateKeyPolicy) -> Result<T> {
    // A large index passes the default budgets. These grow with the input, so aliases stay bounded.
    let room = 4 * bytes.len() + 100_000;
    let options = serde_saphyr::options! {
        duplicate_keys: duplicate_keys,
        // A commit such as `123e4567` in a field that we skip is not an error.
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: room,
            max_nodes: room,
            max_total_scalar_bytes: room,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(Box::new)
}
