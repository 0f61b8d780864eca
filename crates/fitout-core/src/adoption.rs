//! Taking objects over from other tools, and handing them back.

use serde_json::{Value, json};

use crate::fields::{FieldPath, FieldSet, Manager};
use crate::json::Lenient;
use crate::marks::FIELD_MANAGER;
use crate::object::GroupKind;

pub const HELM: &str = "helm";
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The managers of tools that install whole objects. Editors, such as `kubectl-edit`, are not among
/// them: what was added by hand stays.
const INSTALLERS: [&str; 10] = [
    "argocd-application-controller",
    "argocd-controller",
    "before-first-apply",
    HELM,
    "helm-controller",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-last-applied",
    "kustomize-controller",
];

pub(crate) fn is_installer(manager: &Manager) -> bool {
    manager.subresource.is_empty() && INSTALLERS.contains(&manager.name.as_str())
}

/// Which managers installed the object. Beside a tool such as Helm, kubectl is a person's edit.
fn installed_by(managers: &[Manager]) -> impl Fn(&Manager) -> bool + use<> {
    let is_kubectl = |manager: &Manager| manager.name.starts_with("kubectl");
    let has_tool = managers.iter().any(|it| is_installer(it) && !is_kubectl(it) && it.name != "before-first-apply");
    move |manager| is_installer(manager) && !(has_tool && is_kubectl(manager))
}

/// Keys that the add-on does not have and that may exist nowhere else: those of a Secret, and of a
/// ConfigMap from `kubectl create`. Only Helm's are known to be in a release's record.
pub fn irreplaceable(kind: &GroupKind, live: &Value, wanted: &FieldSet) -> Vec<FieldPath> {
    let is_by_hand = |manager: &&Manager| match kind.parts() {
        ("", "Secret") => manager.name != HELM,
        ("", "ConfigMap") => manager.name == "kubectl-create",
        _ => false,
    };
    let data = ["data", "binaryData"].map(|field| FieldPath::of_fields(&[field]));
    let leaves: Vec<_> = Manager::all_of(live).iter().filter(is_by_hand).flat_map(|it| it.fields.leaves()).collect();
    leaves
        .into_iter()
        .filter(|leaf| leaf.prefixes().any(|prefix| data.contains(&prefix)) && !wanted.touches(leaf))
        .collect()
}

/// The `managedFields` of `live` with its installers' fields made ours, if it has any. The next apply then
/// removes those that the add-on lacks, where they would be stranded for good. `spared` stay theirs.
pub fn inherited_fields(live: &Value, spared: &[FieldPath]) -> Option<Value> {
    let managers = Manager::all_of(live);
    let is_installer = installed_by(&managers);
    managers
        .iter()
        .any(&is_installer)
        .then(|| reassign(live, FIELD_MANAGER, |it| is_installer(it) || it.is_ours(), spared))
}

/// The `managedFields` of `live` with everything of Fitout's given to `heir`.
pub fn bequeathed_fields(live: &Value, heir: &str) -> Value {
    let goes = |manager: &Manager| manager.name == FIELD_MANAGER || (manager.name == heir && manager.is_apply);
    reassign(live, heir, goes, &[])
}

fn reassign(live: &Value, to: &str, goes: impl Fn(&Manager) -> bool, spared: &[FieldPath]) -> Value {
    let (mut entries, mut merged) = (Vec::new(), FieldSet::default());
    for entry in live["metadata"]["managedFields"].items() {
        let (mut manager, mut entry) = (Manager::from_entry(entry), entry.clone());
        if goes(&manager) {
            let mut stays = FieldSet::default();
            let is_ours = manager.is_ours();
            for path in spared.iter().filter(|_| !is_ours) {
                if manager.fields.touches(path) {
                    manager.fields.remove(path);
                    // What holds the field would take it along.
                    path.prefixes().for_each(|holder| manager.fields.disown(&holder));
                    stays.insert(path);
                }
            }
            merged.merge(manager.fields);
            if stays.is_empty() {
                continue;
            }
            entry["fieldsV1"] = json!(stays);
        }
        entries.push(entry);
    }
    entries.push(json!({
        "manager": to,
        "operation": "Apply",
        "apiVersion": live["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": merged,
    }));
    entries.into()
}

/// Removes from `applied`, a dry run's result, what only an installer still owns.
pub fn drop_stranded(kind: &GroupKind, applied: &mut Value) {
    let managers = Manager::all_of(applied);
    let is_installer = installed_by(&managers);
    let (installers, mut others): (Vec<_>, Vec<_>) = managers.into_iter().partition(is_installer);
    if let Some(ours) = others.iter_mut().find(|manager| manager.is_ours()) {
        irreplaceable(kind, applied, &ours.fields).iter().for_each(|path| ours.fields.insert(path));
    }
    for leaf in installers.iter().flat_map(|manager| manager.fields.leaves()) {
        if let Some(stranded) = leaf.prefixes().find(|path| !others.iter().any(|manager| manager.fields.touches(path)))
        {
            stranded.put(applied, None);
        }
    }
}

/// Removes from `live` the marks by which Helm and Flux know their objects, where `wanted` lacks them. They
/// give way to Fitout's own, and say nothing of the object.
pub(crate) fn drop_ownership_marks(live: &mut Value, wanted: &Value) {
    for section in ["labels", "annotations"] {
        let Some(Value::Object(marks)) = live.pointer_mut(&format!("/metadata/{section}")) else { continue };
        marks.retain(|key, value| {
            let is_mark = match key.split_once('/') {
                Some(("helm.toolkit.fluxcd.io" | "kustomize.toolkit.fluxcd.io", "name" | "namespace")) => true,
                Some(("app.kubernetes.io", "managed-by")) => value == "Helm",
                _ => [RELEASE_NAME, RELEASE_NAMESPACE].contains(&key.as_str()),
            };
            !is_mark || wanted["metadata"][section].get(key).is_some()
        });
    }
}

/// A tool that may still be managing a live object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Steward {
    Helm { release: String, namespace: String },
    Flux { group: &'static str, kind: &'static str, name: String, namespace: String },
    Argo { application: String },
}

/// Flux and Argo CD come first: a Helm release of theirs is not Helm's to give.
pub fn stewards(live: &Value) -> Vec<Steward> {
    let (labels, annotations) = (&live["metadata"]["labels"], &live["metadata"]["annotations"]);
    let mut stewards = Vec::new();
    for (group, kind) in [("kustomize.toolkit.fluxcd.io", "Kustomization"), ("helm.toolkit.fluxcd.io", "HelmRelease")] {
        let label = |key: &str| labels[format!("{group}/{key}")].text().to_owned();
        if !label("name").is_empty() && annotations[format!("{group}/reconcile")] != "disabled" {
            stewards.push(Steward::Flux { group, kind, name: label("name"), namespace: label("namespace") });
        }
    }
    let is_argos = Manager::all_of(live).iter().any(|manager| manager.name.starts_with("argocd-"));
    let application = annotations["argocd.argoproj.io/tracking-id"].as_str().and_then(|id| id.split(':').next());
    let application = application.or(labels["argocd.argoproj.io/instance"].as_str());
    let application = application.or(labels["app.kubernetes.io/instance"].as_str().filter(|_| is_argos));
    stewards.extend(application.map(|name| Steward::Argo { application: name.to_owned() }));
    if let Some(release) = annotations[RELEASE_NAME].as_str() {
        stewards.push(Steward::Helm {
            release: release.to_owned(),
            namespace: annotations[RELEASE_NAMESPACE].text().to_owned(),
        });
    }
    stewards
}

/// Whether an object of the release has not passed to anybody else since.
pub fn is_only_helms(live: &Value, name: &str) -> bool {
    !crate::marks::is_marked(live)
        && stewards(live).iter().all(|steward| matches!(steward, Steward::Helm { release, .. } if release == name))
}
