//! Copies of the Secrets that hosted pods mount and their add-on does not fill.

use std::convert::Infallible;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::bundle::Item;
use fitout_core::digest::Digest;
use fitout_core::grant::{Grant, Issued};
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use futures::FutureExt;
use futures::future::select_all;
use jiff::Timestamp;
use serde_json::Value;

use crate::cluster::{ClusterError, Store, View, call};
use crate::session::Session;
use crate::worker::{Failure, Worker};

/// Where the original of a copy may be: on the managed cluster, or else beside the copy.
pub(crate) struct Originals([ObjectId; 2]);

impl Originals {
    pub(super) fn new(copy: &ObjectId, namespace: &str, name: &str) -> Self {
        Self([
            ObjectId::new(copy.kind.clone(), Some(namespace), name),
            ObjectId { name: name.to_owned(), ..copy.clone() },
        ])
    }

    pub(crate) fn of(copy: &ObjectId, grant: Option<&Grant>) -> Option<Self> {
        if let Grant::Copy { namespace, name } = grant? { Some(Self::new(copy, namespace, name)) } else { None }
    }

    /// Null if there is none.
    async fn read(&self, session: &Session) -> Result<Value, ClusterError> {
        for id in &self.0 {
            if let Some(original) = session.at(id)?.cluster.get(call::secret(id)).await? {
                return Ok(original);
            }
        }
        Ok(Value::Null)
    }

    pub(super) async fn basis(&self, session: &Session) -> Result<Digest, ClusterError> {
        Ok(basis_of(&self.read(session).await?))
    }

    pub(super) async fn mint(&self, worker: &Worker) -> Result<(Issued, Digest), Failure> {
        let original = self.read(&worker.session).await.map_err(|error| error.about(&self.0[0]))?;
        let data =
            original["data"].text_map().into_iter().map(|(key, text)| (key, STANDARD.decode(text).unwrap_or_default()));
        Ok((Issued { data: data.collect(), expires_at: Timestamp::MAX }, basis_of(&original)))
    }

    /// The metadata of the Secrets in both places, unless the user may not list them.
    pub(crate) async fn stores(&self, session: &Session) -> Result<Option<[Arc<Store>; 2]>, ClusterError> {
        let open = async |id: &ObjectId| {
            session.at(id)?.stores.all(call::beside("/api/v1", "secrets", id), View::Metadata).await
        };
        Ok(open(&self.0[0]).await?.zip(open(&self.0[1]).await?).map(Into::into))
    }

    pub(crate) fn basis_in(&self, stores: &[Arc<Store>; 2]) -> Digest {
        let mut found = self.0.iter().zip(stores).filter_map(|(id, store)| store.read(|it| it.get(id).cloned()));
        basis_of(&found.next().map(|live| live.value()).unwrap_or_default())
    }
}

fn basis_of(original: &Value) -> Digest {
    Digest::of(&["uid", "resourceVersion"].map(|field| original["metadata"][field].text()))
}

impl Worker {
    /// Keeps the copies among `items` current, since a pod may wait for what a later step or another pod writes.
    pub(crate) async fn follow_originals(&self, items: &[Item]) -> Result<Infallible, Failure> {
        let (mut copies, mut changes) = (Vec::new(), Vec::new());
        for item in items {
            let Some(originals) = Originals::of(item.id(), item.grant.as_ref()) else { continue };
            let Some(stores) = originals.stores(&self.session).await? else { continue };
            changes.extend(stores.each_ref().map(|store| store.subscribe()));
            copies.push((item, originals.basis_in(&stores), originals, stores));
        }
        if copies.is_empty() {
            return std::future::pending().await;
        }
        loop {
            let _ = select_all(changes.iter_mut().map(|it| it.changed().boxed()).collect::<Vec<_>>()).await;
            for (item, known, originals, stores) in &mut copies {
                let is_news = std::mem::replace(known, originals.basis_in(stores)) != *known;
                // One whose turn is still to come is filled then.
                if is_news && self.find(item.id()).await?.is_some() {
                    self.issue(item).await?;
                }
            }
        }
    }

    /// Catches up with what the last step wrote, and says which originals neither cluster has.
    pub(crate) async fn settle_copies(&self, items: &[Item]) -> Result<(), Failure> {
        for item in items {
            let Some(originals) = Originals::of(item.id(), item.grant.as_ref()) else { continue };
            self.issue(item).await?;
            if originals.read(&self.session).await?.is_null() {
                self.note(format!("its hosted pods mount {}, which does not exist, and find it empty", originals.0[0]));
            }
        }
        Ok(())
    }
}
