//! Filling the Secrets that ask for credentials.

mod access;
mod authority;
pub(crate) mod certificate;
mod copy;
mod hub;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::bundle::Item;
use fitout_core::digest::Digest;
use fitout_core::grant::{self, Grant, ISSUER, Issued};
use fitout_core::object::ObjectId;
use serde_json::{Value, json};

pub(crate) use self::copy::Originals;
pub use self::hub::{HubAccount, HubAccounts};
use crate::cluster::{Call, ClusterError, call, found};
use crate::record::ledger::now;
use crate::session::Session;
use crate::worker::{Failure, Worker};

/// Covers all that the credentials would be made from, were they issued now.
async fn basis(session: &Session, id: &ObjectId, grant: &Grant) -> Result<Option<Digest>, ClusterError> {
    Ok(Some(match grant {
        Grant::Copy { namespace, name } => Originals::new(id, namespace, name).basis(session).await?,
        Grant::Access { namespace, account, server } => access::basis(session, namespace, account, server).await?,
        Grant::Certificate(serving) => certificate::basis(session, id, serving).await?,
        Grant::Hub { addon } => return Ok(hub::basis(session, addon).await),
    }))
}

async fn mint(worker: &Worker, id: &ObjectId, grant: &Grant) -> Result<(Issued, Digest), Failure> {
    match grant {
        Grant::Copy { namespace, name } => Originals::new(id, namespace, name).mint(worker).await,
        Grant::Access { namespace, account, server } => access::mint(worker, namespace, account, server).await,
        Grant::Certificate(serving) => certificate::mint(worker, id, serving).await,
        Grant::Hub { addon } => hub::mint(&worker.session, addon).await,
    }
}

/// Why the item needs new credentials, if it has any and does.
pub(crate) async fn renewal(session: &Session, item: &Item) -> Result<Option<&'static str>, ClusterError> {
    let Some(grant) = &item.grant else { return Ok(None) };
    let read =
        async { found(session.at(item.id())?.cluster.json(Call::get(call::secret(item.id())).metadata_only()).await) };
    let (live, basis): (Option<Value>, _) = tokio::try_join!(read, basis(session, item.id(), grant))?;
    Ok(grant::renewal(&live.unwrap_or_default(), basis.as_ref(), now()))
}

impl Worker {
    /// For an item that has just been applied. Returns whether it got new credentials.
    pub(crate) async fn issue(&self, item: &Item) -> Result<bool, Failure> {
        let id = item.id();
        let (Some(grant), Some(_)) = (&item.grant, renewal(&self.session, item).await.map_err(|it| it.about(id))?)
        else {
            return Ok(false);
        };
        let (issued, basis) = mint(self, id, grant).await?;
        let data = Value::from_iter(issued.data.iter().map(|(key, bytes)| (key, STANDARD.encode(bytes))));
        let metadata = json!({"name": id.name, "annotations": issued.annotations(&basis, now())});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        let call = Call::apply_as(ISSUER, call::secret(id), secret.to_string(), true).metadata_only();
        self.insist(id, call, false).await.map_err(|error| error.about(id))?;
        Ok(true)
    }
}
