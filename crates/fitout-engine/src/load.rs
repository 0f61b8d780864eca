//! Finds and reads the Addon documents that a command is given.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::{Diagnostic, Place, did_you_mean};
use fitout_core::document::{self, Contents, Declared};
use fitout_core::source::{Content, Source};
use fitout_core::{limits, values};
use serde_json::{Map, Value};
use walkdir::WalkDir;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const CHART_FILE: &str = "Chart.yaml";
const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// An enabled add-on, ready to render.
#[derive(Clone, Debug)]
pub struct Input {
    pub declared: Declared,
    /// The folder that its paths are relative to.
    pub base: PathBuf,
    /// `valuesFiles`, then `values`, merged.
    pub values: Map<String, Value>,
}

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

/// A file that may hold Addons.
struct File {
    path: PathBuf,
    /// Its identity: the path without links.
    real: PathBuf,
    base: PathBuf,
    size: u64,
}

#[derive(Default)]
struct Search {
    files: Vec<File>,
    /// The real paths of the files and folders met so far.
    seen: HashSet<PathBuf>,
    problems: Vec<Diagnostic>,
}

impl Search {
    fn argument(&mut self, path: &Path) {
        if is_stdin(path) {
            return self.file(path, 0);
        }
        match fs::metadata(path) {
            Ok(metadata) if !metadata.is_dir() => self.file(path, metadata.len()),
            Ok(_) if path.join(CHART_FILE).is_file() => self.problems.push(
                Diagnostic::new("this folder is a Helm chart, not a folder of Addons")
                    .at(Place::file(label(path)))
                    .hint("write an Addon that names it in `spec.source.chart.path`, and give that file"),
            ),
            Ok(_) => self.folder(path),
            Err(error) => self.problems.push(cannot_read(path, &error)),
        }
    }

    fn folder(&mut self, root: &Path) {
        let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry.path(), entry.file_type()));
        while let Some(entry) = walk.next() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                // A folder that two links lead to is read once.
                Ok((metadata, path)) if metadata.is_dir() => {
                    if !self.seen.insert(real(&path)) {
                        walk.skip_current_dir();
                    }
                }
                Ok((metadata, path)) => self.file(&path, metadata.len()),
                // A link loop has no I/O error, and leads to nothing new.
                Err(error) => {
                    let (path, Some(error)) = (error.path().unwrap_or(root), error.io_error()) else { continue };
                    if !is_hidden(path) && (path.is_dir() || has_extension(path)) {
                        self.problems.push(cannot_read(path, error));
                    }
                }
            }
        }
    }

    fn file(&mut self, path: &Path, size: u64) {
        let real = real(path);
        if self.seen.insert(real.clone()) {
            // A link's paths are relative to the file that holds them. A pipe has no folder.
            let holder = if path.is_symlink() { &real } else { path };
            let base = if !is_stdin(path) && holder.is_file() { folder_of(holder) } else { Path::new(".") };
            self.files.push(File { path: path.to_owned(), base: base.to_owned(), real, size });
        }
    }
}

fn is_skipped(path: &Path, kind: fs::FileType) -> bool {
    if is_hidden(path) {
        true
    } else if kind.is_dir() {
        KUSTOMIZATION_FILES.iter().chain(&[CHART_FILE]).any(|name| path.join(name).is_file())
    } else {
        !kind.is_file() || !has_extension(path) || KUSTOMIZATION_FILES.iter().any(|name| path.ends_with(name))
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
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

type ValuesFiles = HashMap<PathBuf, Result<Map<String, Value>, Diagnostic>>;

/// Checks the files that an add-on names, and merges its values.
fn prepare(declared: Declared, file: &File, cache: &mut ValuesFiles) -> Result<Input, Vec<Diagnostic>> {
    let spec = &declared.addon.spec;
    let mut problems = Vec::from_iter(check_source(&spec.source, &declared, file).err());
    let mut merged = Map::new();
    for (index, written) in spec.values_files.iter().enumerate() {
        let read = locate(file, written, declared.place(&format!("spec.valuesFiles.{index}"))).and_then(|path| {
            cache.entry(real(&path)).or_insert_with(|| values::read(&label(&path), &read_file(&path)?)).clone()
        });
        match read {
            Ok(more) => values::merge(&mut merged, more),
            Err(problem) => problems.push(problem),
        }
    }
    values::merge(&mut merged, spec.values.clone());
    if problems.is_empty() { Ok(Input { declared, base: file.base.clone(), values: merged }) } else { Err(problems) }
}

fn check_source(source: &Source, declared: &Declared, file: &File) -> Result<(), Diagnostic> {
    let Some(written) = source.path().filter(|_| source.git.is_none()) else { return Ok(()) };
    let place = declared.place(match source.content {
        Content::Chart(_) => "spec.source.chart.path",
        Content::Kustomize { .. } => "spec.source.kustomize.path",
        Content::Manifests(_) => "spec.source.manifests.path",
    });
    let path = locate(file, written, place.clone())?;
    if matches!(source.content, Content::Manifests(_)) && file.real.starts_with(real(&path)) {
        return Err(Diagnostic::new("the manifests include this Addon's own file")
            .at(place)
            .hint("move the manifests to a file or folder of their own"));
    }
    Ok(())
}

/// The path that `file` means by `written`, if there is something there.
fn locate(file: &File, written: &Path, place: Place) -> Result<PathBuf, Diagnostic> {
    let joined = file.base.join(written);
    let path: PathBuf = joined.strip_prefix(".").unwrap_or(&joined).components().collect();
    match fs::metadata(&joined) {
        Ok(_) if path.as_os_str().is_empty() => Ok(joined),
        Ok(_) => Ok(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let hint = similar(&path).unwrap_or_else(|| "a path is relative to the file that holds it".to_owned());
            Err(Diagnostic::new(format!("`{}` does not exist", path.display())).at(place).hint(hint))
        }
        Err(error) => {
            Err(Diagnostic::new(format!("cannot read `{}`: {error}", path.display())).at(place).hint(ACCESS_HINT))
        }
    }
}

const ACCESS_HINT: &str = "check the path and its permissions";

fn read_file(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let file = fs::File::open(path).map_err(|error| cannot_read(path, &error))?;
    limits::check_file_size(&label(path), file.metadata().map_err(|error| cannot_read(path, &error))?.len())?;
    read_limited(path, file)
}

/// A pipe has no size, so this stops one byte past the limit, for the parser to refuse.
fn read_limited(path: &Path, source: impl Read) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    source.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| cannot_read(path, &error))?;
    Ok(bytes)
}

fn cannot_read(path: &Path, error: &io::Error) -> Diagnostic {
    let (message, hint) = match error.kind() {
        io::ErrorKind::NotFound if path.is_symlink() => ("the link leads nowhere".to_owned(), None),
        io::ErrorKind::NotFound => ("there is no such file or folder".to_owned(), similar(path)),
        _ => (format!("cannot read it: {error}"), None),
    };
    Diagnostic::new(message).at(Place::file(label(path))).hint(hint.as_deref().unwrap_or(ACCESS_HINT))
}

/// A hint that names what is beside a missing `path` and nearly has its name.
fn similar(path: &Path) -> Option<String> {
    // Bounded, as each of thousands of add-ons may miss a file in one large folder.
    let neighbours = fs::read_dir(folder_of(path)).ok()?.take(200);
    let names: Vec<_> = neighbours.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    did_you_mean(path.file_name()?.to_str()?, names.iter().map(String::as_str))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn label(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::TempDir;

    use super::*;

    const INLINE: &str = "source: {manifests: {inline: x}}";
    const MANIFEST: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}";

    fn addon(name: &str, spec: &str) -> String {
        format!("apiVersion: fitout.dev/v1alpha1\nkind: Addon\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n---\n")
    }

    fn folder(files: &[(&str, &str)]) -> TempDir {
        let root = TempDir::new().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        root
    }

    fn names(loaded: &Loaded) -> Vec<&str> {
        loaded.inputs.iter().map(|input| input.declared.addon.name().as_str()).collect()
    }

    /// Loads `paths` in `root`, and prints the problems without it.
    fn load_in(root: &TempDir, paths: &[&str]) -> (Loaded, Vec<String>) {
        let loaded = load(&paths.iter().map(|path| root.path().join(path)).collect::<Vec<_>>());
        let prefix = format!("{}/", root.path().display());
        let problems = loaded.problems.iter().map(|problem| problem.to_string().replace(&prefix, "")).collect();
        (loaded, problems)
    }

    #[test]
    fn reads_a_folder_in_order_and_skips_what_is_not_an_addon() {
        let root = folder(&[
            ("b.YML", &addon("b", "source: {manifests: {path: objects}}, valuesFiles: [a/values.yaml]")),
            ("a/deep/a.yaml", &addon("a", "source: {manifests: {path: ../../one.yaml}}")),
            ("c.yaml", &addon("c", "enabled: false, source: {chart: {path: gone}}, valuesFiles: [c.json]")),
            ("c.json", "{}"),
            ("a/values.yaml", "a: 1"),
            ("one.yaml", MANIFEST),
            ("objects/more/x.yaml", &addon("an-object", INLINE)),
            ("chart/Chart.yaml", "name: x"),
            ("chart/templates/x.yaml", "{{ x }}"),
            ("overlay/kustomization.yaml", "resources: [x.yaml]"),
            ("overlay/x.yaml", MANIFEST),
            ("kustomization.yaml", "resources: [b.YML]"),
            (".github/ci.yaml", "on: push"),
            (".sops.yaml", "creation_rules: []"),
            ("README.md", "# Add-ons"),
        ]);
        let (loaded, problems) = load_in(&root, &["", "b.YML", "a/../b.YML", "a/values.yaml"]);
        assert_eq!(problems, [""; 0]);
        assert_eq!(names(&loaded), ["a", "b"]);
        assert_eq!(loaded.inputs[0].base, root.path().join("a/deep"));
        assert_eq!(loaded.disabled, ["c".parse().unwrap()]);
    }

    #[test]
    fn merges_values_files_then_values() {
        let root = folder(&[
            ("a.yaml", &addon("a", &format!("{INLINE}, valuesFiles: [1.yaml, 2.yaml], values: {{m: {{c: 3}}}}"))),
            ("1.yaml", "m: {a: 1, b: 1, c: 1}"),
            ("2.yaml", "m: {b: 2, c: 2}"),
        ]);
        let (loaded, _) = load_in(&root, &[""]);
        assert_eq!(loaded.inputs[0].values["m"], json!({"a": 1, "b": 2, "c": 3}));
    }

    #[test]
    fn reports_every_problem_and_keeps_the_sound_addons() {
        let shares_values = format!("{INLINE}, valuesFiles: [list.yaml]");
        let root = folder(&[
            ("a.yaml", &addon("a", INLINE)),
            ("b.yaml", &(addon("a", INLINE) + &addon("a", &format!("{INLINE}, enabled: false")))),
            ("c.yaml", &addon("c", "source: {chart: {path: ./nothing}}, valuesFiles: [lists.yaml]")),
            ("d.yaml", &(addon("d", &shares_values) + &addon("e", &shares_values))),
            ("f.yaml", &addon("f", "source: {manifests: {path: one.yaml}}, timeout: 5")),
            ("g/g.yaml", &addon("g", "source: {manifests: {path: .}}")),
            ("list.yaml", "- a"),
            ("one.yaml", MANIFEST),
        ]);
        let (loaded, problems) = load_in(&root, &[""]);
        let expected = [
            "b.yaml:3:18: there is already an add-on named `a`, at a.yaml:3:18\n",
            "c.yaml:4:31: `nothing` does not exist\n  hint: a path is relative",
            "c.yaml:4:58: `lists.yaml` does not exist\n  hint: did you mean `list.yaml`",
            "list.yaml:1:1: values must be a map",
            "f.yaml:4:56: `spec.timeout` is not valid",
            "g/g.yaml:4:35: the manifests include this Addon's own file",
        ];
        assert_eq!(problems.len(), expected.len(), "{problems:#?}");
        problems.iter().zip(expected).for_each(|(problem, start)| assert!(problem.starts_with(start), "{problem}"));
        assert_eq!(names(&loaded), ["a"]);
        assert_eq!(Vec::from_iter(&loaded.unreadable), ["c", "d", "e", "f", "g"]);
        assert!(loaded.disabled.is_empty() && !loaded.incomplete);
    }

    #[test]
    fn an_addon_that_names_its_own_folder_hides_no_other() {
        let root = folder(&[
            ("a.yaml", &addon("a", "source: {kustomize: {path: .}}")),
            ("b.yaml", &addon("b", INLINE)),
            ("kustomization.yaml", "resources: [one.yaml]"),
            ("one.yaml", MANIFEST),
        ]);
        let (loaded, problems) = load_in(&root, &[""]);
        assert_eq!((names(&loaded), problems), (vec!["a", "b"], vec![]));
        fs::write(root.path().join("b.yaml"), "kind: 'Addon").unwrap();
        assert!(load_in(&root, &[""]).1[0].starts_with("b.yaml:1:7: invalid YAML"));
    }

    #[test]
    fn says_why_there_is_nothing_to_read() {
        let root = folder(&[("empty/notes.txt", ""), ("comment.yaml", "# soon"), ("chart/Chart.yaml", "name: x")]);
        for (path, start) in [
            ("empty", "no Addon found in empty\n"),
            ("comment.yaml", "no Addon found in comment.yaml\n"),
            ("chart", "chart: this folder is a Helm chart"),
            ("emtpy", "emtpy: there is no such file or folder\n  hint: did you mean `empty`?"),
        ] {
            let (_, problems) = load_in(&root, &[path]);
            assert!(problems.len() == 1 && problems[0].starts_with(start), "{problems:?}");
        }
    }

    #[cfg(unix)]
    #[test]
    fn follows_links_once() {
        let root = folder(&[
            ("base/a.yaml", &addon("a", "source: {manifests: {path: one.yaml}}")),
            ("base/one.yaml", MANIFEST),
            ("prod/b.yaml", &addon("b", INLINE)),
        ]);
        for (link, target) in
            [("a.yaml", "../base/a.yaml"), ("c.yaml", "b.yaml"), ("loop", "."), ("gone", "x"), ("gone.yaml", "x")]
        {
            std::os::unix::fs::symlink(target, root.path().join("prod").join(link)).unwrap();
        }
        let (loaded, problems) = load_in(&root, &["prod"]);
        assert_eq!(names(&loaded), ["a", "b"]);
        assert_eq!(problems, [format!("prod/gone.yaml: the link leads nowhere\n  hint: {ACCESS_HINT}")]);
    }

    #[test]
    fn reads_standard_input_once() {
        let text = addon("a", INLINE) + "a: [";
        let loaded = load_from(&["-".into(), "-".into()], &mut text.as_bytes());
        assert_eq!(names(&loaded), ["a"]);
        assert_eq!(loaded.inputs[0].base, Path::new("."));
        assert!(loaded.incomplete && loaded.problems[0].to_string().starts_with("<stdin>:6:"));
    }

    #[test]
    fn refuses_input_past_the_limits() {
        let many: String = (0..limits::ADDONS).map(|index| addon(&format!("a{index}"), INLINE)).collect();
        let root = folder(&[("many.yaml", &many), ("one.yaml", &addon("one", INLINE))]);
        fs::File::create(root.path().join("huge.yaml")).unwrap().set_len(limits::FILE_BYTES as u64 + 1).unwrap();
        assert_eq!(load_in(&root, &["many.yaml"]).0.inputs.len(), limits::ADDONS);
        assert!(load_in(&root, &["many.yaml", "one.yaml"]).1[0].contains("more add-ons than the limit of 10000"));
        assert!(
            load_in(&root, &["huge.yaml"]).1[0].starts_with("huge.yaml: the file is larger than the limit of 64 MiB")
        );
    }
}
