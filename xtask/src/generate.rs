//! `cargo xtask generate`: the files that follow from the Rust types.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fitout_core::document;

fn files() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    vec![
        (root.join("schemas/fitout.schema.json"), format!("{:#}\n", document::json_schema())),
        (root.join("deploy/crds.yaml"), fitout_hub::crds::as_yaml()),
    ]
}

pub(crate) fn run() -> Result<()> {
    for (path, text) in files() {
        path.parent().map(fs_err::create_dir_all).transpose()?;
        fs_err::write(path, text)?;
    }
    Ok(())
}

#[test]
fn the_generated_files_are_current() {
    for (path, text) in files() {
        assert!(
            fs_err::read_to_string(&path).is_ok_and(|it| it == text),
            "{} is stale: run `cargo xtask generate`",
            path.display()
        );
    }
}
