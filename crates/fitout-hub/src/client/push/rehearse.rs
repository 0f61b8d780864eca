//! What a push would make of the hub's objects, as its API server says in dry runs.

use std::collections::{BTreeMap, BTreeSet};

use fitout_core::addon::API_VERSION;
use fitout_core::addon::DeletionPolicy;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::document;
use fitout_core::json::Lenient;
use fitout_core::site::DEFAULT_CONFIG;
use fitout_engine::Workshop;
use fitout_engine::load::Documents;
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::{Destination, Item, Parcel, PushOptions, check, invalid};
use crate::Error;
use crate::api::Kind;
use crate::client::{AT_ONCE, Holdings, Hub, STACK, annotation, as_document, as_json, is_leaving, list};

/// Not that of `cluster add`, so that neither takes away what the other has set.
const MANAGER: &str = "fitout-push";
pub(super) const KINDS: [Kind; 4] = [Kind::DeploymentConfig, Kind::Cluster, Kind::AddonVersion, Kind::Addon];

pub struct Rehearsal {
    pub parcel: Parcel,
    /// One for each object of the parcel, and then those that are pruned.
    pub changes: Vec<Change>,
    pub(in crate::client) before: Holdings,
    pub(in crate::client) after: Holdings,
}

pub struct Change {
    pub kind: Kind,
    pub name: String,
    pub action: Action,
    /// For an Addon that is pruned: the clusters that have it.
    pub clusters: Vec<String>,
    /// Whether those keep it running.
    pub is_retained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    None,
    Prune,
}

impl Change {
    fn new(kind: Kind, name: &str, action: Action) -> Self {
        Self { kind, name: name.to_owned(), action, clusters: Vec::new(), is_retained: false }
    }
}

impl Hub {
    /// Finds all that is wrong with the input, and writes nothing.
    pub async fn rehearse(
        &self,
        workshop: &Workshop,
        mut documents: Documents,
        options: &PushOptions,
    ) -> Result<Rehearsal, Error> {
        let before = self.read(&KINDS).await?;
        let has_clusters = !documents.clusters.is_empty();
        let to = Destination { namespace: &self.namespace, options, holdings: Some(&before), has_clusters };
        let (settings, mut after) = (to.settings(&documents), before.clone());
        let mut changes = self.try_out(&settings, &mut after).await?;
        // The hub makes its own Cluster when an Addon first needs it.
        if let Some(name) = to.own_cluster() {
            let own = json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": {"name": name}});
            after.of_mut(Kind::Cluster).entry(name.to_owned()).or_insert(own);
        }
        check::learn(&mut documents, after.of(Kind::Cluster).values().chain(after.of(Kind::DeploymentConfig).values()));
        let parcel = Parcel::build(workshop, &documents, settings, &to).await?;
        let refusals = Vec::from_iter(parcel.items.iter().filter_map(|item| refuse(item, &before, options)));
        if !refusals.is_empty() {
            return Err(invalid(refusals));
        }
        changes.extend(self.try_out(&parcel.items[changes.len()..], &mut after).await?);
        let mut rehearsal = Rehearsal { parcel, changes, before, after };
        if let Some(stack) = options.stack.as_deref().filter(|_| options.prune) {
            rehearsal.prune(stack, &list(self.api(Kind::Installation)).await?);
        }
        let stranded = rehearsal.stranded();
        if stranded.is_empty() { Ok(rehearsal) } else { Err(invalid(stranded)) }
    }

    async fn try_out(&self, items: &[Item], holdings: &mut Holdings) -> Result<Vec<Change>, Error> {
        let tries = stream::iter(items).map(|item| self.try_one(item)).buffered(AT_ONCE);
        let (results, mut changes, mut problems) = (tries.try_collect::<Vec<_>>().await?, Vec::new(), Vec::new());
        let essence = |it: &Value| json!([it["spec"], it["metadata"]["labels"], it["metadata"]["annotations"]]);
        for (item, result) in items.iter().zip(results) {
            let Ok(object) = result.map_err(|problem| problems.push(problem.at(item.place()))) else { continue };
            let now = essence(&object);
            let action = match holdings.of_mut(item.kind).insert(item.name().to_owned(), object) {
                None => Action::Create,
                Some(live) if essence(&live) == now => Action::None,
                Some(_) => Action::Update,
            };
            changes.push(Change::new(item.kind, item.name(), action));
        }
        if problems.is_empty() { Ok(changes) } else { Err(invalid(problems)) }
    }

    async fn try_one(&self, item: &Item) -> Result<Result<Value, Diagnostic>, Error> {
        let object = match self.apply(item, true).await {
            Ok(object) => object,
            // The namespace is yet to be made.
            Err(error) if error.code() == Some(404) => item.body.clone(),
            Err(Error::Api(error)) => match *error {
                kube::Error::Api(status) if matches!(status.code, 400 | 413 | 422) => {
                    let problem = Diagnostic::new(format!("the hub refuses {}: {}", item.name(), status.message));
                    return Ok(Err(
                        problem.hint("if `fitout check` accepts it, the hub may be older than this program")
                    ));
                }
                other => return Err(other.into()),
            },
            Err(error) => return Err(error),
        };
        Ok(match document::read("", &as_document(&object)).problems.first() {
            None => Ok(object),
            Some(problem) => Err(Diagnostic::new(format!("with what others have set on the hub, {}", problem.message))
                .hint(format!(
                    "remove their field with `kubectl edit -n {} {:?} {}`",
                    self.namespace,
                    item.kind,
                    item.name()
                ))),
        })
    }

    pub(super) async fn apply(&self, item: &Item, dry_run: bool) -> Result<Value, Error> {
        let params = PatchParams { dry_run, ..PatchParams::apply(MANAGER).force() };
        Ok(as_json(self.api(item.kind).patch(item.name(), &params, &Patch::Apply(&item.body)).await?))
    }
}

fn refuse(item: &Item, before: &Holdings, options: &PushOptions) -> Option<Diagnostic> {
    let (name, live) = (item.name(), before.of(item.kind).get(item.name()).filter(|_| item.kind == Kind::Addon)?);
    let problem = match annotation(live, STACK) {
        _ if is_leaving(live) => Diagnostic::new(format!("{name} is still being removed from its clusters"))
            .hint(format!("push it again once it is gone; `fitout why {name} --hub` says what holds it, and `deletionPolicy: Retain` lets it go at once")),
        Some(stack) if options.stack.as_deref() != Some(stack) && !options.take_over => {
            Diagnostic::new(format!("{name} belongs to the stack {stack}"))
                .hint(format!("pass `--stack {stack}`, or --take-over to move it"))
        }
        _ => return None,
    };
    Some(problem.at(item.place()))
}

impl Rehearsal {
    /// A deletion cannot be taken back, and would wait for such a dependant for ever.
    fn stranded(&self) -> Vec<Diagnostic> {
        let pruned =
            self.changes.iter().filter(|it| it.kind == Kind::Addon && it.action == Action::Prune && !it.is_retained);
        let pruned: BTreeSet<_> = pruned.map(|change| change.name.as_str()).collect();
        let staying =
            self.after.of(Kind::Addon).iter().filter(|(_, it)| it["spec"]["enabled"] != false && !is_leaving(it));
        let required =
            staying.flat_map(|(name, it)| it["spec"]["requires"].items().iter().map(move |entry| (name, entry)));
        let lost = required.filter(|(_, entry)| entry["optional"] != true && pruned.contains(entry["name"].text()));
        let refusal = |(name, entry): (&String, &Value)| {
            Diagnostic::new(format!("{} cannot be pruned: {name} requires it", entry["name"].text()))
                .hint(format!("put it back in the files, or remove {name} as well"))
        };
        lost.map(refusal).collect()
    }

    /// Never a Cluster, nor what an object outside the push still uses.
    fn prune(&mut self, stack: &str, installations: &[Value]) {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for spec in installations.iter().map(|it| &it["spec"]) {
            hosts.entry(spec["addon"].text()).or_default().push(spec["cluster"].text().to_owned());
        }
        let sent: BTreeSet<_> = self.parcel.items.iter().map(|item| (item.kind, item.name())).collect();
        for kind in [Kind::Addon, Kind::AddonVersion, Kind::DeploymentConfig] {
            let addons = || self.after.of(Kind::Addon).iter();
            let others = addons().filter(|(name, _)| !sent.contains(&(Kind::Addon, name.as_str())));
            let mut entries: BTreeSet<_> =
                others.map(|(_, it)| it["spec"]["source"]["catalog"]["name"].text()).collect();
            // A pushed Addon may rely on entries that are only on the hub.
            let offered = self.parcel.items.iter().filter(|it| it.kind == Kind::AddonVersion);
            let offered: BTreeSet<_> = offered.map(|it| it.body["spec"]["name"].text()).collect();
            entries.extend(
                addons()
                    .map(|(_, it)| it["spec"]["source"]["catalog"]["name"].text())
                    .filter(|it| !offered.contains(it)),
            );
            let users = addons().chain(self.after.of(Kind::Cluster));
            let configs: BTreeSet<_> = users.map(|(_, it)| it["spec"]["configRef"].text()).collect();
            let mut pruned = Vec::new();
            for (name, object) in self.after.of(kind) {
                if annotation(object, STACK) != Some(stack) || sent.contains(&(kind, name.as_str())) {
                    continue;
                }
                let is_used = match kind {
                    Kind::AddonVersion => entries.contains(object["spec"]["name"].text()),
                    Kind::DeploymentConfig => name != DEFAULT_CONFIG && configs.contains(name.as_str()),
                    _ => false,
                };
                if is_used {
                    self.parcel
                        .notes
                        .push(format!("the {kind:?} {name} has left the files, but stays while it is used"));
                    continue;
                }
                pruned.push(Change {
                    clusters: hosts.get(name.as_str()).filter(|_| kind == Kind::Addon).cloned().unwrap_or_default(),
                    is_retained: DeletionPolicy::is_retain(&object["spec"]),
                    ..Change::new(kind, name, Action::Prune)
                });
            }
            pruned.iter().for_each(|change| drop(self.after.of_mut(kind).remove(&change.name)));
            self.changes.extend(pruned);
        }
    }
}
