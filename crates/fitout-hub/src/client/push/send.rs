//! Carrying out a push that has been rehearsed.

use std::collections::BTreeSet;

use fitout_core::json::Lenient;
use fitout_core::selector::Labels;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{DeleteParams, ListParams, ObjectMeta};

use super::rehearse::KINDS;
use super::{Action, Rehearsal};
use crate::Error;
use crate::api::Kind;
use crate::blobs::{DIGEST, SHELF, Shelf};
use crate::client::{AT_ONCE, Holdings, Hub, ensure_namespace, is_leaving};

/// A label of the archives that came by a push, and not by a GitOps tool, which prunes its own.
const PUSHED: &str = "fitout.dev/pushed";
/// An archive that nothing has named yet may be that of a push which is under way.
const GRACE: SignedDuration = SignedDuration::from_mins(10);

async fn each<T>(work: impl Iterator<Item = impl Future<Output = Result<T, Error>>>) -> Result<(), Error> {
    stream::iter(work).buffer_unordered(AT_ONCE).try_for_each(async |_| Ok(())).await
}

fn label<'a>(secret: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    secret.labels.as_ref()?.get(key).map(String::as_str)
}

/// The archives that the objects name. The hub has its own copies for an Addon that is leaving.
fn named_archives(holdings: &Holdings) -> BTreeSet<String> {
    let objects = [Kind::Addon, Kind::AddonVersion].into_iter().flat_map(|kind| holdings.of(kind).values());
    objects.filter(|it| !is_leaving(it)).flat_map(|it| it["spec"]["files"].text_map().into_values()).collect()
}

impl Hub {
    /// Each object comes after all that it names, so a push that is cut short leaves none incomplete.
    pub async fn push(&self, rehearsal: &Rehearsal) -> Result<(), Error> {
        let Rehearsal { parcel, changes, .. } = rehearsal;
        if changes.iter().any(|change| change.action == Action::Create)
            && ensure_namespace(&self.client, &self.namespace).await?
        {
            self.tell.inspect(|tell| {
                tell(&format!("Created the namespace {}, which the hub did not have.", self.namespace))
            });
        }
        self.send_archives(rehearsal).await?;
        if changes.iter().all(|change| change.action == Action::None) {
            return Ok(());
        }
        for kind in KINDS {
            let items = parcel
                .items
                .iter()
                .zip(changes)
                .filter(|(it, change)| it.kind == kind && change.action != Action::None);
            each(items.map(|(item, _)| self.apply(item, false))).await?;
        }
        for kind in KINDS.into_iter().rev() {
            let (api, params) = (self.api(kind), DeleteParams::default());
            let pruned = changes.iter().filter(|change| change.kind == kind && change.action == Action::Prune);
            each(pruned.map(async |change| Ok(api.delete_opt(&change.name, &params).await?))).await?;
        }
        // Another push may have swept away one that this push found in place.
        let secrets = self.send_archives(rehearsal).await?;
        self.sweep(&secrets, &named_archives(&rehearsal.before)).await
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// Sends those that are missing, and returns the Secrets that were there.
    async fn send_archives(&self, Rehearsal { parcel, before, .. }: &Rehearsal) -> Result<Vec<ObjectMeta>, Error> {
        if parcel.archives.is_empty() && named_archives(before).is_empty() {
            return Ok(Vec::new());
        }
        let shelf = ListParams::default().labels(&format!("{SHELF}={}", Shelf::Files.word()));
        let secrets: Vec<_> =
            self.secrets().list_metadata(&shelf).await?.items.into_iter().map(|it| it.metadata).collect();
        let names: BTreeSet<_> = secrets.iter().filter_map(|secret| secret.name.as_ref()).collect();
        let missing = parcel.archives.iter().filter(|(digest, _)| !names.contains(&Shelf::Files.name(digest, 0)));
        let labels = Labels::from([(PUSHED.to_owned(), "true".to_owned())]);
        each(missing.map(|(_, bytes)| Shelf::Files.put(&self.client, &self.namespace, bytes, &labels))).await?;
        Ok(secrets)
    }

    async fn sweep(&self, secrets: &[ObjectMeta], named_before: &BTreeSet<String>) -> Result<(), Error> {
        let named = named_archives(&self.read(&[Kind::Addon, Kind::AddonVersion]).await?);
        let is_old = |it: &ObjectMeta| {
            it.creation_timestamp.as_ref().is_some_and(|at| Timestamp::now().duration_since(at.0) > GRACE)
        };
        let is_unused = |secret: &&ObjectMeta| {
            let digest = label(secret, DIGEST).unwrap_or_default();
            label(secret, PUSHED).is_some()
                && !named.contains(digest)
                && (named_before.contains(digest) || is_old(secret))
        };
        let unused = secrets.iter().filter(is_unused).filter_map(|secret| secret.name.as_deref());
        // The first chunk vouches for the rest, so it goes first.
        let (firsts, rest): (Vec<_>, Vec<_>) = unused.partition(|name| name.ends_with("-0"));
        let (api, params) = (self.secrets(), DeleteParams::default());
        for names in [firsts, rest] {
            each(names.into_iter().map(async |name| Ok(api.delete_opt(name, &params).await?))).await?;
        }
        Ok(())
    }
}
