use std::collections::BTreeSet;
use std::path::Path;

use clap::Args;
use fitout_core::addon::{Addon, Target};
use fitout_core::diagnostic::Diagnostic;
use fitout_core::document::Template;
use fitout_engine::load::Loaded;
use fitout_engine::{Error, Fit, Pulled, pull};
use serde_json::json;

use crate::Exit;
use crate::app::App;
use crate::options::{Format, Offline, Output};
use crate::output::{print, print_json, printable, say, table, titles};

#[derive(Args)]
pub(crate) struct Lock {
    #[command(flatten)]
    input: Offline,
    #[command(flatten)]
    output: Output,
}

impl Lock {
    pub(super) async fn run(self, app: &App) -> anyhow::Result<Exit> {
        let (loaded, _) = fetch_everything(app, &self.input).await?;
        let Some(change) = &loaded.lock_change else {
            let problem = Diagnostic::new("there is no lock file to write");
            return Err(
                Error::from(problem.hint("leave out --locked, and with standard input give --lock-file")).into()
            );
        };
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = real(&Path::new(".").join(&change.file).with_file_name(""));
        let has_left = |name: &str| {
            let has_left = !loaded.absent.contains_key(name);
            has_left.then(|| say(&format!("{name} is no longer pinned."))).is_some()
        };
        // The lock file may pin the add-ons of other files in its folder too.
        let is_whole = self.input.files.paths.iter().any(|path| folder.starts_with(real(path)));
        let is_written = if is_whole { change.replace(has_left)? } else { change.add()? };
        note_missing(&loaded);
        if self.output.output == Format::Json {
            print_json(&json!(change.pins))?;
        } else if !change.pins.addons.is_empty() {
            let head = titles(["NAME", "ASKS FOR", "PINNED TO"]);
            let rows =
                change.pins.addons.iter().map(|(name, pin)| vec![name.clone(), printable(&pin.request), pin.summary()]);
            print(&table(&std::iter::once(head).chain(rows).collect::<Vec<_>>()))?;
        }
        let hint = if self.input.files.update.is_none() { "; --update moves its pins" } else { "" };
        say(&match (is_written, change.pins.addons.is_empty()) {
            (true, _) => format!("Wrote {}.", change.file.display()),
            (false, false) => format!("{} is as it was{hint}.", change.file.display()),
            (false, true) => "Nothing floats, so there is nothing to pin.".to_owned(),
        });
        Ok(Exit::Done)
    }
}

/// No error, since a cluster may have them already.
fn note_missing(loaded: &Loaded) {
    let addons = || loaded.inputs.iter().map(|input| &input.declared.addon);
    let present: BTreeSet<_> = addons().map(Addon::name).collect();
    for (addon, requirement) in addons().flat_map(|addon| addon.spec.requires.iter().map(move |it| (addon, it))) {
        if matches!(&requirement.target, Target::Name { name } if !requirement.optional && !present.contains(name)) {
            say(&format!("{} requires {requirement}, which is not in the files.", addon.name()));
        }
    }
}

/// Chooses the versions for the cluster at hand, or the one described, and downloads them.
pub(super) async fn fetch_everything(
    app: &App,
    Offline { files, described }: &Offline,
) -> anyhow::Result<(Loaded, Vec<Pulled>)> {
    let (documents, platform) = (app.load(files).await?, described.platform());
    let session = match documents.templates().any(Template::source_depends_on_cluster) && documents.problems.is_empty()
    {
        true => app.consult(&documents, files.cluster.as_deref(), described).await?,
        false => None,
    };
    let fit = session.as_deref().map_or(Fit::Described(&platform), Fit::Live);
    let loaded = app.resolve(&documents, &files.resolve_options(), fit).await?;
    let pulled = app.stoppable(pull(&app.workshop, &loaded)).await?;
    // The process is about to end, and need not wait for a large catalog to be freed.
    std::thread::spawn(move || drop(documents));
    Ok((loaded, pulled))
}
