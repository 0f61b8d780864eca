//! Secrets that a hosted pod mounts and its add-on does not fill. A user, a hook or a controller writes
//! those on the managed cluster, so the pod gets a copy that follows the original.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::uses::{beside, each_mount};
use super::wiring::Workload;
use super::{hub_kubeconfig, managed_kubeconfig};
use crate::addon::Addon;
use crate::bundle::{is_hook, start_marks};
use crate::config::replace;
use crate::diagnostic::Place;
use crate::digest::Digest;
use crate::grant::Grant;
use crate::object::{Object, ObjectId};
use crate::workload;

/// The copies that are needed so far, by name, each with the turn of its first user.
#[derive(Default)]
pub(super) struct Borrowed(BTreeMap<String, ([i64; 2], Value, Place)>);

impl Borrowed {
    /// Has the workload mount a copy of each Secret that is not among the `filled`.
    pub(super) fn add(&mut self, addon: &Addon, user: &mut Workload, filled: &BTreeSet<ObjectId>) {
        let (mut body, Workload { id, object, place }) = (user.object.body(), &*user);
        let Some(pod) = workload::pod_spec_pointer(&id.kind).and_then(|pointer| body.pointer_mut(pointer)) else {
            return;
        };
        let issued = [managed_kubeconfig(addon.name()), hub_kubeconfig(addon.name())];
        each_mount(pod, &mut |kind, name| {
            let original = beside(id, kind, name);
            if kind != "Secret" || issued.contains(name) || filled.contains(&original) {
                return;
            }
            // Several add-ons may borrow one Secret, and a hook's copy comes and goes with the hook.
            let apart = Digest::of(&(addon.name(), &original, is_hook(object).then_some(id)));
            let grant = Grant::Copy { namespace: original.namespace.unwrap_or_default(), name: original.name };
            *name = format!("{name:.200}-{:.10}", apart.as_str());
            let (turn, marks) = start_marks(object);
            if self.0.get(name).is_none_or(|(earliest, ..)| turn < *earliest) {
                let mut secret = grant.secret(name);
                marks.into_iter().for_each(|(key, value)| secret["metadata"]["annotations"][key] = value.into());
                self.0.insert(name.clone(), (turn, secret, place.clone()));
            }
        });
        replace(&mut user.object, &body);
    }

    pub(super) fn secrets(self) -> impl Iterator<Item = (Object, Place)> {
        self.0.into_values().filter_map(|(_, secret, place)| Some((Object::new(&secret).ok()?, place)))
    }
}

/// Whether the add-on itself gives the Secret its content.
pub(super) fn is_filled(secret: &Object) -> bool {
    let has_value = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let body = secret.body();
    let mut values =
        ["data", "stringData"].into_iter().filter_map(|field| body[field].as_object()).flat_map(|it| it.values());
    values.any(has_value) || !matches!(Grant::of(secret), Ok(None))
}
