//! Fields that somebody else has set, and what becomes of them.

mod pattern;

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::pattern::{FieldPattern, InvalidPattern};
use crate::adoption::is_installer;
use crate::fields::{FieldPath, FieldSet, Manager, Segment};
use crate::issue::{Issue, IssueCode};
use crate::marks;
use crate::object::ObjectId;
use crate::redact::{Redactor, is_secret};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["NONE", "OVERWRITE", "PRESERVE", "none", "overwrite", "preserve"]))]
pub enum Mode {
    /// Fail the add-on before it writes anything.
    #[default]
    None,
    Overwrite,
    Preserve,
}

#[derive(Debug, thiserror::Error)]
#[error("the conflict mode is `None`, `Overwrite` or `Preserve`")]
pub struct InvalidMode;

impl std::str::FromStr for Mode {
    type Err = InvalidMode;

    fn from_str(text: &str) -> Result<Self, InvalidMode> {
        let modes = [Self::None, Self::Overwrite, Self::Preserve];
        modes.into_iter().find(|mode| mode.to_string().eq_ignore_ascii_case(text)).ok_or(InvalidMode)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// How one object's foreign fields are treated.
#[derive(Clone, Debug, Default)]
pub struct Policy<'a> {
    pub mode: Mode,
    pub ignored: Vec<&'a FieldPattern>,
    /// A HorizontalPodAutoscaler targets the object.
    pub autoscaled: bool,
    /// A manager whose fields count as ours, because its release is being adopted.
    pub predecessor: Option<&'a str>,
}

/// A field to which another manager gave another value.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub path: FieldPath,
    pub manager: String,
    pub ours: Value,
    pub theirs: Value,
}

/// A field that we applied and no longer own.
#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    pub path: FieldPath,
    /// Who changed it. Nobody owns a field that was removed.
    pub manager: Option<String>,
}

/// What to send, given what a forced apply would do.
#[derive(Debug, Default)]
pub struct Settlement {
    /// Fields to leave as they are: set to the live value, or left out where `None`.
    pub amendments: BTreeMap<FieldPath, Option<Value>>,
    /// Whether the request must take fields from others.
    pub force: bool,
    /// Unsettled under `None`, taken under `Overwrite`, left under `Preserve`.
    pub conflicts: Vec<Conflict>,
    /// The fields to hold the object to from now on.
    pub wanted: FieldSet,
}

pub fn replicas() -> FieldPath {
    FieldPath::of_fields(&["spec", "replicas"])
}

impl Conflict {
    /// The other manager's value and ours, fit to be shown.
    pub fn masked_values(&self, id: &ObjectId, redactor: &Redactor) -> [Value; 2] {
        let is_hidden = is_secret(&id.kind) && !self.path.to_string().starts_with(".metadata");
        [&self.theirs, &self.ours].map(|value| {
            let mut value = value.clone();
            crate::diff::mask(&mut value, is_hidden, redactor);
            value
        })
    }

    /// Names the field, both values and the manager, with the lines that would settle it.
    pub fn issue(&self, id: &ObjectId, is_update: bool, redactor: &Redactor) -> Issue {
        let (Self { path, manager, .. }, [theirs, ours]) = (self, self.masked_values(id, redactor));
        let (theirs, ours) = excerpts(&theirs.to_string(), &ours.to_string());
        let message = format!("{manager} set {path} to {theirs}, and the add-on wants {ours}");
        let (kind, name, quoted) = (&id.kind.kind, &id.name, path.to_string().replace('\'', "''"));
        let lines = [
            "resolveConflicts: Overwrite  # take every such field",
            if is_update {
                "resolveConflicts: Preserve  # keep every such edit"
            } else {
                "# Preserve acts as None on a first install"
            },
            &format!(
                "ignoreFields: [{{kind: {kind}, name: '{name}', paths: ['{quoted}']}}]  # leave this field to others"
            ),
        ];
        Issue::about(id, IssueCode::ConfigurationConflict, message)
            .hint(format!("add one of these to the add-on's spec:\n{}", lines.join("\n")))
    }
}

/// Two long values, cut down to where they begin to differ.
fn excerpts(first: &str, second: &str) -> (String, String) {
    const LONGEST: usize = 120;
    let shared = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
    let from = if first.len().max(second.len()) > LONGEST { shared.saturating_sub(LONGEST / 4) } else { 0 };
    let cut = |text: &str| {
        let (start, end) = (text.floor_char_boundary(from), text.floor_char_boundary(from + LONGEST));
        let dots = |is_cut| if is_cut { "..." } else { "" };
        format!("{}{}{}", dots(start > 0), &text[start..end], dots(end < text.len()))
    };
    (cut(first), cut(second))
}

impl Policy<'_> {
    /// The fields of a new object that it is held to from now on.
    pub fn held_to(&self, mut applied: FieldSet) -> FieldSet {
        if !self.ignored.is_empty() {
            applied
                .leaves()
                .iter()
                .filter(|path| self.ignored_root(path).is_some())
                .for_each(|path| applied.remove(path));
        }
        applied
    }

    /// The fields of `wanted` that were edited or removed in `live`, of which metadata suffices.
    pub fn drift(&self, wanted: &FieldSet, live: &Value) -> Vec<Drift> {
        let (ours, others): (Vec<_>, Vec<_>) = Manager::all_of(live).into_iter().partition(Manager::is_ours);
        let lost = wanted.leaves().into_iter().filter(|path| !ours.iter().any(|own| own.fields.touches(path)));
        lost.filter(|path| self.ignored_root(path).is_none())
            .filter_map(|path| {
                let owners: Vec<_> = others.iter().filter(|manager| manager.fields.touches(&path)).collect();
                let editor = owners.iter().find(|manager| !is_entitled(manager, &path));
                (owners.is_empty() || editor.is_some())
                    .then(|| Drift { manager: editor.map(|manager| manager.name.clone()), path })
            })
            .collect()
    }

    /// Compares `live` with `forced`, the server's dry run of a forced apply. So defaults, other
    /// spellings of a quantity and the like are never taken for conflicts.
    pub fn settle(&self, live: &Value, forced: &Value) -> Settlement {
        let (before, after) = (Manager::all_of(live), Manager::all_of(forced));
        let others = || before.iter().filter(|manager| !manager.is_ours());
        let mut settlement = Settlement { wanted: FieldSet::ours(forced), ..Settlement::default() };

        for path in settlement.wanted.leaves().into_iter().chain(FieldSet::ours(live).leaves()) {
            let Some(root) = self.ignored_root(&path) else { continue };
            let is_foreign = others().any(|manager| manager.fields.touches(&path));
            settlement.leave_alone(&path, &root, live, is_foreign);
        }
        for manager in others() {
            let is_same = |other: &&Manager| {
                (&other.name, other.is_apply, &other.subresource)
                    == (&manager.name, manager.is_apply, &manager.subresource)
            };
            let still_has = |path: &FieldPath| after.iter().filter(is_same).any(|same| same.fields.touches(path));
            for path in manager.fields.leaves().into_iter().filter(|path| !still_has(path)) {
                if path.prefixes().any(|prefix| settlement.amendments.contains_key(&prefix)) {
                    continue;
                }
                let (theirs, ours) = (path.get(live), path.get(forced));
                // Whoever applied `annotations: {}` has not said that there are to be none.
                let is_filled_in = theirs.is_none_or(is_blank) && settlement.wanted.has_fields_beneath(&path);
                if theirs == ours || is_filled_in || self.predecessor == Some(&manager.name) {
                    settlement.force = true;
                } else if is_entitled(manager, &path) {
                    settlement.amendments.insert(path, None);
                } else {
                    match self.mode {
                        Mode::Preserve => drop(settlement.amendments.insert(path.clone(), None)),
                        Mode::Overwrite | Mode::None => settlement.force = true,
                    }
                    let (ours, theirs) = (ours.cloned().unwrap_or_default(), theirs.cloned().unwrap_or_default());
                    settlement.conflicts.push(Conflict { path, manager: manager.name.clone(), ours, theirs });
                }
            }
        }
        settlement
    }

    /// As `settle`, for a `request` that the server refuses as it stands. It may take it once the ignored
    /// and preserved fields have their live values.
    pub fn foresee(&self, live: &Value, request: &Value) -> Settlement {
        let mut settlement = Settlement::default();
        for manager in Manager::all_of(live) {
            for path in manager.fields.leaves().into_iter().filter(|path| path.get(live) != path.get(request)) {
                if let Some(root) = self.ignored_root(&path) {
                    settlement.amendments.insert(root.clone(), root.get(live).cloned());
                    continue;
                }
                let is_edit =
                    !manager.is_ours() && self.predecessor != Some(&manager.name) && !is_entitled(&manager, &path);
                let values = path.get(request).zip(path.get(live)).filter(|(_, theirs)| is_edit && !is_blank(theirs));
                let Some((ours, theirs)) = values.map(|(ours, theirs)| (ours.clone(), theirs.clone())) else {
                    continue;
                };
                if self.mode == Mode::Preserve {
                    settlement.amendments.insert(path.clone(), None);
                }
                settlement.conflicts.push(Conflict { path, manager: manager.name.clone(), ours, theirs });
            }
        }
        settlement
    }

    fn ignored_root(&self, path: &FieldPath) -> Option<FieldPath> {
        if path.field().is_some_and(marks::is_mark) {
            return None;
        }
        let scaled = (self.autoscaled && *path == replicas()).then(replicas);
        scaled.or_else(|| self.ignored.iter().find_map(|pattern| pattern.root_of(path)))
    }
}

impl Settlement {
    /// Keeps the live state of `path`, which is `root` or lies beneath it.
    fn leave_alone(&mut self, path: &FieldPath, root: &FieldPath, live: &Value, is_foreign: bool) {
        let missing = path.prefixes().find(|prefix| prefix.get(live).is_none());
        let is_item = |path: &FieldPath| !matches!(path.segments().next_back(), Some(Segment::Field(_)));
        // A list item that is new is being created, and gets its ignored fields like a new object.
        if root.prefixes().any(|prefix| prefix < *root && is_item(&prefix) && prefix.get(live).is_none()) {
            return;
        }
        self.wanted.remove(path);
        match missing {
            Some(missing) => self.amendments.insert(missing.max(root.clone()), None),
            // Leaving out a field that only we own would remove it.
            None => {
                self.amendments.insert(path.clone(), path.get(live).filter(|_| !is_foreign || path.is_key()).cloned())
            }
        };
    }

    /// Adds what was settled before the server could be asked.
    pub fn include(&mut self, foreseen: Self) {
        foreseen.conflicts.iter().for_each(|conflict| self.wanted.insert(&conflict.path));
        self.conflicts.extend(foreseen.conflicts.into_iter().filter(|it| foreseen.amendments.contains_key(&it.path)));
        for (path, value) in foreseen.amendments {
            self.amendments.entry(path).or_insert(value);
        }
    }

    pub fn amend(&self, request: &mut Value) {
        let marked = request["metadata"].clone();
        self.amendments.iter().for_each(|(path, value)| path.put(request, value.clone()));
        marks::restore(request, &marked);
    }
}

fn is_blank(value: &Value) -> bool {
    value.as_object().is_some_and(|map| map.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}

/// Whether it is this manager's job to set this field.
fn is_entitled(manager: &Manager, path: &FieldPath) -> bool {
    const KUBERNETES: [&str; 8] = [
        "api-priority-and-fairness-config-consumer-v1",
        "cloud-controller-manager",
        "clusterrole-aggregation-controller",
        "k3s",
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubelet",
    ];
    let name = manager.name.as_str();
    KUBERNETES.contains(&name)
        || match path.field() {
            Some("caBundle") => !is_installer(manager) && !name.starts_with("kubectl"),
            Some("failurePolicy") => name == "pilot-discovery",
            // Such as cluster-proportional-autoscaler, which has no HorizontalPodAutoscaler.
            Some("replicas") => manager.subresource == "scale" && name.contains("scaler"),
            _ => false,
        }
}
