//! `cargo xtask generate`: the files that follow from the Rust types.

mod commands;
mod fields;

use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;
use fitout_core::document;

use crate::binary::{Binary, Profile};

const NOTICE: &str = "<!-- Written by `cargo xtask generate`. -->\n";

#[derive(Args)]
pub(crate) struct Generate {
    /// Write nothing, and fail if a file is stale
    #[arg(long)]
    check: bool,
}

impl Generate {
    pub(crate) fn run(self) -> Result<()> {
        let files = [
            ("schemas/fitout.schema.json", format!("{:#}\n", document::json_schema())),
            ("deploy/crds.yaml", fitout_hub::crds::as_yaml()),
            ("docs/reference/fields.md", format!("{NOTICE}{}", fields::page())),
            ("docs/reference/cli.md", format!("{NOTICE}{}", commands::page(&Binary::obtain(None, Profile::Debug)?)?)),
        ];
        for (name, text) in files {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name);
            match self.check {
                true => ensure!(fs_err::read_to_string(path)? == text, "{name} is stale: run `cargo xtask generate`"),
                false => fs_err::write(path, text)?,
            }
        }
        Ok(())
    }
}
