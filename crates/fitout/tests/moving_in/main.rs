//! Moving in from Helmfile, Flux and Helm: `import`, and then the first `plan` and `apply`.

#![allow(clippy::unwrap_used)]

mod common;
mod flux;
mod helm;
mod helmfile;
mod helmfile_secrets;
#[path = "../../../fitout-sources/tests/sources/servers.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;
