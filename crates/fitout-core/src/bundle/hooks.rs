//! Helm's and Argo CD's hook annotations, read into one form.

use std::fmt;

use super::Item;
use super::annotations::{self, PHASE, WAVE};
use crate::object::Object;
use crate::workload;

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
const HELM_WEIGHT: &str = "helm.sh/hook-weight";
const DELETE_POLICIES: [&str; 2] = ["helm.sh/hook-delete-policy", "argocd.argoproj.io/hook-delete-policy"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    /// Among the ordinary objects, in its wave.
    Sync,
    SyncFail,
}

const HELM_EVENTS: [(&str, HookEvent); 8] = [
    ("pre-install", HookEvent::PreInstall),
    ("post-install", HookEvent::PostInstall),
    ("pre-upgrade", HookEvent::PreUpgrade),
    ("post-upgrade", HookEvent::PostUpgrade),
    ("pre-rollback", HookEvent::PreRollback),
    ("post-rollback", HookEvent::PostRollback),
    ("pre-delete", HookEvent::PreDelete),
    ("post-delete", HookEvent::PostDelete),
];

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let argo = if *self == Self::Sync { "sync" } else { "sync-fail" };
        f.write_str(HELM_EVENTS.iter().find(|(_, event)| event == self).map_or(argo, |(name, _)| name))
    }
}

#[derive(Clone, Debug)]
pub struct Hook {
    pub item: Item,
    pub events: Vec<HookEvent>,
    pub weight: i64,
}

/// When a finished hook, or a Job that KOTS would clean up, is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleanup {
    pub on_success: bool,
    pub on_failure: bool,
}

pub(super) enum Role {
    Ordinary,
    Hook(Vec<HookEvent>),
    /// A test, or an object marked `Skip`.
    Unused,
}

pub(crate) fn is_hook(object: &Object) -> bool {
    !matches!(role(object), Role::Ordinary)
}

/// Open Cluster Management takes either key, with any value.
fn is_ocm_pre_delete(object: &Object) -> bool {
    let keys = ["addon.open-cluster-management.io/addon-pre-delete", "open-cluster-management.io/addon-pre-delete"];
    workload::runs_to_completion(&object.id().kind) && keys.iter().any(|key| object.annotation_or_label(key).is_some())
}

/// An object's phase and wave, and the annotations that would give another the same turn.
pub(crate) fn start_marks(object: &Object) -> ([i64; 2], Vec<(&'static str, &str)>) {
    let turn = [PHASE, WAVE].map(|key| annotations::number(object, key).ok().flatten().unwrap_or_default());
    let keys = [PHASE, WAVE, HELM_HOOK, HELM_WEIGHT, ARGO_HOOK].into_iter().chain(DELETE_POLICIES);
    let marks = keys.filter_map(|key| Some((key, object.annotation(key)?)));
    (turn, marks.chain(is_ocm_pre_delete(object).then_some((HELM_HOOK, "pre-delete"))).collect())
}

pub(super) fn role(object: &Object) -> Role {
    if is_ocm_pre_delete(object) {
        return Role::Hook(vec![HookEvent::PreDelete]);
    }
    let argo: Vec<_> = words(object.annotation(ARGO_HOOK)).collect();
    let helm: Vec<_> = words(object.annotation(HELM_HOOK)).collect();
    let mut events: Vec<_> = argo.iter().flat_map(|word| argo_events(word)).copied().collect();
    if events.is_empty() {
        if argo.iter().any(|word| word == "skip") {
            return Role::Unused;
        }
        // Helm 2 used `crd-install` for what is now simply applied first.
        if helm.is_empty() || helm.iter().any(|word| word == "crd-install") {
            return Role::Ordinary;
        }
        events =
            HELM_EVENTS.iter().filter(|(name, _)| helm.iter().any(|word| word == name)).map(|pair| pair.1).collect();
    }
    let kind = &object.id().kind;
    match () {
        () if events.is_empty() => Role::Unused,
        // A hook is deleted before it is created again, which would take these kinds' contents along.
        () if kind.is_crd() || kind.is_namespace() => Role::Ordinary,
        () => Role::Hook(events),
    }
}

fn argo_events(word: &str) -> &'static [HookEvent] {
    use HookEvent::*;
    match word {
        "presync" => &[PreInstall, PreUpgrade, PreRollback],
        "postsync" => &[PostInstall, PostUpgrade, PostRollback],
        "sync" => &[Sync],
        "syncfail" => &[SyncFail],
        "predelete" => &[PreDelete],
        "postdelete" => &[PostDelete],
        _ => &[],
    }
}

/// Helm counts a weight that is no number as 0, and charts in use rely on that.
pub(super) fn helm_weight(object: &Object) -> i64 {
    object.annotation(HELM_WEIGHT).and_then(|weight| weight.trim().parse().ok()).unwrap_or_default()
}

pub(super) fn cleanup(object: &Object, is_hook: bool) -> Cleanup {
    let mut keys = Vec::new();
    if is_hook {
        keys.extend(DELETE_POLICIES);
    }
    if object.kind() == "Job" {
        keys.push("kots.io/hook-delete-policy");
    }
    let policies: Vec<_> =
        keys.iter().flat_map(|key| words(object.annotation(key))).map(|word| word.replace('-', "")).collect();
    Cleanup {
        on_success: policies.iter().any(|policy| policy == "hooksucceeded"),
        on_failure: policies.iter().any(|policy| policy == "hookfailed"),
    }
}

/// A comma-separated annotation's words, in lower case.
pub(super) fn words(annotation: Option<&str>) -> impl Iterator<Item = String> {
    let list = annotation.unwrap_or_default();
    list.split(',').map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty())
}
