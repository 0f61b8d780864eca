//! Builds the `fitout` binary, or takes a given one.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Profile {
    Debug,
    Release,
}

/// A private copy, so that a rebuild cannot swap the program in the middle of a run.
pub(crate) struct Binary(TempDir);

impl Binary {
    pub(crate) fn obtain(given: Option<&Path>, profile: Profile) -> Result<Self> {
        let original = given.map_or_else(|| build(profile), |path| Ok(path.to_owned()))?;
        let copy = Self(tempfile::tempdir()?);
        fs_err::copy(original, copy.path())?;
        Ok(copy)
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.path().join("fitout")
    }
}

fn build(profile: Profile) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // With `--workspace`, dependencies get the features that the tests built them with.
    cargo.args(["build", "--locked", "--workspace", "--bin", "fitout", "--message-format=json-render-diagnostics"]);
    cargo.args((profile == Profile::Release).then_some("--release"));
    // `cargo run` describes this package in the environment, and build scripts that watch it would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "fitout does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == "fitout")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo named no fitout executable")
}
