//! Pointing hosted pods at the managed cluster, in the place where every client looks for its own.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::uses::{beside, mounts};
use super::{Host, managed_kubeconfig};
use crate::addon::Addon;
use crate::bundle::{is_hook, start_marks};
use crate::config::{put_named, replace};
use crate::diagnostic::Place;
use crate::digest::Digest;
use crate::grant::Grant;
use crate::json::Lenient;
use crate::object::{Object, ObjectId};
use crate::workload;

const VOLUME: &str = "fitout-managed-cluster";
const ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(super) struct Workload {
    pub id: ObjectId,
    pub object: Object,
    pub place: Place,
}

#[derive(Default)]
pub(super) struct Wired {
    /// The workloads, and the Secrets that they log in with.
    pub objects: Vec<(Object, Place)>,
    /// The ServiceAccounts that those are for.
    pub accounts: BTreeSet<ObjectId>,
}

/// How a pod comes by its way to the managed cluster. The first has the first claim on the add-on's Secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    /// It mounts the add-on's Secret, and keeps its account on the hosting cluster for itself.
    Own,
    InPlace,
    /// In place too, with a Secret that comes and goes with the hook, as its account may.
    AsHook,
    None,
}

pub(super) fn wire(
    addon: &Addon,
    host: &Host,
    workloads: Vec<Workload>,
    accounts: &BTreeMap<&ObjectId, &Object>,
) -> Wired {
    let main = managed_kubeconfig(addon.name());
    let mut pods: Vec<_> = workloads.into_iter().filter_map(|it| Pod::of(it, &main, accounts)).collect();
    // A Secret takes its turn from its first user.
    pods.sort_by_cached_key(|pod| (pod.way, start_marks(&pod.workload.object).0));
    let main_account = pods.first().map(|pod| pod.account.clone());
    let (mut wired, mut secrets) = (Wired::default(), BTreeSet::new());
    for Pod { workload: Workload { id, mut object, place }, mut body, pointer, account, way } in pods {
        let secret = match way {
            Way::None => None,
            Way::AsHook => Some(format!("{main}-{:.10}", Digest::of(&id).as_str())),
            Way::InPlace if main_account.as_ref() != Some(&account) => {
                Some(format!("{main}-{:.10}", Digest::of(&account).as_str()))
            }
            Way::Own | Way::InPlace => Some(main.clone()),
        };
        let namespace = account.namespace.clone().unwrap_or_default();
        if let Some(pod) = body.pointer_mut(pointer).and_then(Value::as_object_mut) {
            if !accounts.contains_key(&account) {
                // Nothing would create it on the hosting cluster.
                pod.retain(|key, _| key != "serviceAccount" && key != "serviceAccountName");
            }
            if let Some(secret) = secret.as_ref().filter(|_| way != Way::Own) {
                redirect(pod, secret, Some(&*namespace).filter(|it| *it != host.namespace));
            }
        }
        if let Some(secret) = secret.filter(|name| secrets.insert(name.clone())) {
            let grant =
                Grant::Access { namespace, account: account.name.clone(), server: addon.setting.server.clone() };
            let mut secret = grant.secret(&secret);
            let marks = start_marks(&object).1.into_iter().filter(|_| way == Way::AsHook || !is_hook(&object));
            marks.for_each(|(key, value)| secret["metadata"]["annotations"][key] = value.into());
            wired.objects.extend(Object::new(&secret).ok().map(|secret| (secret, place.clone())));
            wired.accounts.insert(account);
        }
        replace(&mut object, &body);
        wired.objects.push((object, place));
    }
    wired
}

struct Pod {
    workload: Workload,
    body: Value,
    pointer: &'static str,
    account: ObjectId,
    way: Way,
}

impl Pod {
    fn of(workload: Workload, secret: &str, accounts: &BTreeMap<&ObjectId, &Object>) -> Option<Self> {
        const AUTOMOUNT: &str = "automountServiceAccountToken";
        let (body, pointer) = (workload.object.body(), workload::pod_spec_pointer(&workload.id.kind)?);
        let spec = body.pointer(pointer).unwrap_or(&Value::Null);
        let name = spec.as_object().map_or("default", workload::service_account);
        let account = beside(&workload.id, "ServiceAccount", name);
        let wants_token = spec[AUTOMOUNT].as_bool().or_else(|| accounts.get(&account)?.body()[AUTOMOUNT].as_bool());
        let way = match () {
            () if mounts(spec).contains(&("Secret", secret.to_owned())) => Way::Own,
            () if wants_token == Some(false) && !has_own_token(spec) => Way::None,
            () if is_hook(&workload.object) => Way::AsHook,
            () => Way::InPlace,
        };
        Some(Self { workload, body, pointer, account, way })
    }
}

/// Some charts turn the automatic token off, and project one to the same place.
fn has_own_token(pod: &Value) -> bool {
    pod["containers"].items().iter().flat_map(|it| it["volumeMounts"].items()).any(is_account_folder)
}

fn is_account_folder(mount: &Value) -> bool {
    mount["mountPath"].text().trim_end_matches('/') == ACCOUNT_FOLDER
}

/// `namespace` is the pod's on the managed cluster, if that differs from where it runs.
fn redirect(pod: &mut Map<String, Value>, secret: &str, namespace: Option<&str>) {
    pod.insert("automountServiceAccountToken".to_owned(), false.into());
    put_named(pod, "volumes", json!({"name": VOLUME, "secret": {"secretName": secret}}));
    let lists = pod.iter_mut().filter(|(key, _)| matches!(key.as_str(), "initContainers" | "containers"));
    let containers = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
    for container in containers.filter_map(Value::as_object_mut) {
        if let Some(mounts) = container.get_mut("volumeMounts").and_then(Value::as_array_mut) {
            mounts.retain(|mount| !is_account_folder(mount));
        }
        put_named(container, "volumeMounts", json!({"name": VOLUME, "mountPath": ACCOUNT_FOLDER, "readOnly": true}));
        for (name, key) in [("KUBERNETES_SERVICE_HOST", "host"), ("KUBERNETES_SERVICE_PORT", "port")] {
            let source = json!({"secretKeyRef": {"name": secret, "key": key}});
            put_named(container, "env", json!({"name": name, "valueFrom": source}));
        }
        let variables = container.get_mut("env").and_then(Value::as_array_mut).into_iter().flatten();
        for variable in variables.filter(|it| it["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace") {
            namespace.inspect(|namespace| *variable = json!({"name": variable["name"], "value": namespace}));
        }
    }
}
