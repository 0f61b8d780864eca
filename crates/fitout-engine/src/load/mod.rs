//! Finds and reads the Addon documents that a command is given.

mod disk;
mod input;
mod search;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Read};
use std::path::PathBuf;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::{Diagnostic, Place};
use fitout_core::document::{self, Contents};
use fitout_core::limits;

use self::disk::{is_stdin, label, read_file, read_limited, real};
pub use self::input::{Input, Stored};
use self::input::{ValuesFiles, prepare};
use self::search::{File, Search};

/// What could be read, beside what could not, so that one run can report every error.
#[derive(Debug, Default)]
pub struct Loaded {
    /// In the order of the arguments, then by path. Their names are distinct.
    pub inputs: Vec<Input>,
    pub disabled: Vec<AddonName>,
    pub problems: Vec<Diagnostic>,
    /// The add-ons that are not in `inputs` because of a problem.
    pub unreadable: BTreeSet<String>,
    /// Something could not be read far enough to tell its name, so any requirement might be on it.
    pub incomplete: bool,
}

/// Reads files, folders, and standard input for `-`.
pub fn load(paths: &[PathBuf]) -> Loaded {
    load_from(paths, &mut io::stdin())
}

fn load_from(paths: &[PathBuf], stdin: &mut dyn Read) -> Loaded {
    let mut search = Search::default();
    paths.iter().for_each(|path| search.argument(path));
    let mut loaded = Loaded { incomplete: !search.problems.is_empty(), problems: search.problems, ..Loaded::default() };
    let files = read_unnamed(&search.files, stdin);
    if files.iter().map(|(_, contents)| contents.addon_count()).sum::<usize>() > limits::ADDONS {
        let message = format!("there are more add-ons than the limit of {}", limits::ADDONS);
        loaded.problems.push(Diagnostic::new(message).hint("split them between several runs"));
        return Loaded { incomplete: true, ..loaded };
    }

    let (mut first_places, mut values_files) = (BTreeMap::<AddonName, Place>::new(), ValuesFiles::new());
    let mut disabled = BTreeSet::new();
    for (file, contents) in files {
        loaded.problems.extend(contents.problems);
        loaded.unreadable.extend(contents.unreadable);
        loaded.incomplete |= contents.incomplete;
        for declared in contents.addons {
            let (name, place) = (declared.addon.name().clone(), declared.place("metadata.name"));
            if !declared.addon.is_enabled() {
                disabled.insert(name);
            } else if let Some(first) = first_places.get(&name) {
                let message = format!("there is already an add-on named `{name}`, at {first}");
                loaded.problems.push(Diagnostic::new(message).at(place).hint("rename or remove one of them"));
            } else {
                match prepare(declared, file, &mut values_files) {
                    Ok(input) => loaded.inputs.push(input),
                    Err(problems) => {
                        loaded.problems.extend(problems);
                        loaded.unreadable.insert(name.to_string());
                    }
                }
                first_places.insert(name, place);
            }
        }
    }
    if first_places.is_empty() && disabled.is_empty() && loaded.problems.is_empty() {
        loaded.problems.push(no_addons(paths));
    }
    loaded.disabled = disabled.into_iter().filter(|name| !first_places.contains_key(name)).collect();
    // A values file that several add-ons share has its error once.
    let mut seen = BTreeSet::new();
    loaded.problems.retain(|problem| seen.insert(problem.clone()));
    loaded
}

fn no_addons(paths: &[PathBuf]) -> Diagnostic {
    let names: Vec<_> = paths.iter().map(|path| label(path)).collect();
    Diagnostic::new(format!("no Addon found in {}", names.join(", "))).hint(
        "an add-on is a document of `kind: Addon` in a .yaml, .yml or .json file; \
         hidden files, and chart and kustomization folders, are not read",
    )
}

/// Reads `files`, less those that an Addon among them names.
fn read_unnamed<'a>(files: &'a [File], stdin: &mut dyn Read) -> Vec<(&'a File, Contents)> {
    // Addons tend to be above and smaller than what they name, which then need not be read at all.
    let mut queue: Vec<_> = files.iter().enumerate().collect();
    queue.sort_by_cached_key(|(_, file)| (file.real.components().count(), file.size));
    let is_under = |file: &File, paths: &HashSet<PathBuf>| file.real.ancestors().any(|path| paths.contains(path));
    // A folder that holds the Addon which names it, as `path: .` does, may hold other Addons.
    let (mut named, mut shared) = (HashSet::new(), HashSet::new());
    let (mut read, mut count) = (BTreeMap::new(), 0);
    for (index, file) in queue {
        if is_under(file, &named) {
            continue;
        }
        let bytes = if is_stdin(&file.path) { read_limited(&file.path, &mut *stdin) } else { read_file(&file.path) };
        let contents = match bytes {
            Ok(bytes) => document::read(&label(&file.path), &bytes),
            Err(problem) => Contents { problems: vec![problem], incomplete: true, ..Contents::default() },
        };
        for path in contents.named_paths.iter().map(|path| real(&file.base.join(path))) {
            if file.real.starts_with(&path) {
                shared.insert(path)
            } else {
                named.insert(path)
            };
        }
        count += contents.addon_count();
        read.insert(index, (file, contents));
        if count > limits::ADDONS {
            return read.into_values().collect();
        }
    }
    let may_hold_addons = |contents: &Contents| contents.addon_count() > 0 || contents.incomplete;
    read.into_values()
        .filter(|(file, contents)| !is_under(file, &named) && (may_hold_addons(contents) || !is_under(file, &shared)))
        .collect()
}
