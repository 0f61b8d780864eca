//! Server certificates, signed by a CA in a Secret beside theirs.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use fitout_core::digest::Digest;
use fitout_core::grant::{Issued, Serving};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::json::Lenient;
use fitout_core::object::ObjectId;
use serde_json::Value;

use super::authority::{Authority, certify};
use crate::cluster::{ClusterError, Live, Store, call};
use crate::record::ledger::now;
use crate::session::Session;
use crate::worker::{Failure, Worker};

/// `ca` is the CA's Secret, or null.
pub(crate) fn basis_in(ca: &Value, serving: &Serving) -> Digest {
    Digest::of(&(&ca["data"][&serving.certificate], &serving.names))
}

pub(super) async fn basis(session: &Session, id: &ObjectId, serving: &Serving) -> Result<Digest, ClusterError> {
    let ca = session.at(id)?.cluster.get(call::secret(&serving.ca_beside(id))).await?;
    Ok(basis_in(&ca.unwrap_or_default(), serving))
}

/// A store of the CA's Secret alone.
pub(crate) async fn watch_ca(session: &Session, id: &ObjectId, serving: &Serving) -> Result<Arc<Store>, ClusterError> {
    session.at(id)?.stores.named(call::beside("/api/v1", "secrets", id), &serving.ca).await
}

/// Why the Secret `ca` cannot sign, if it cannot.
pub(crate) fn flaw(ca: &Value, serving: &Serving) -> Option<&'static str> {
    authority(ca, serving).err()
}

fn authority(ca: &Value, serving: &Serving) -> Result<Authority, &'static str> {
    let read = |key: &str| STANDARD.decode(ca["data"][key].text()).unwrap_or_default();
    Authority::new(&read(&serving.certificate), &read(&serving.private_key))
}

pub(super) async fn mint(worker: &Worker, id: &ObjectId, serving: &Serving) -> Result<(Issued, Digest), Failure> {
    let (session, ca_id) = (&worker.session, serving.ca_beside(id));
    let store = watch_ca(session, id, serving).await.map_err(|error| error.about(&ca_id))?;
    let is_sandbox = session.at(id)?.is_sandbox;
    // An operator that a required add-on has brought may still be making it.
    let arrived = store.until(|listing| {
        let ca = listing.iter().next().map(Live::value);
        if ca.is_none() && !is_sandbox {
            let issue = Issue::about(&ca_id, IssueCode::K8sResourceNotFound, "the CA does not exist yet");
            worker.obstruct(&ca_id, Some(issue.hint("create it, or require the add-on that does".to_owned())));
        }
        (ca.is_some() || is_sandbox).then_some(ca)
    });
    let ca = arrived.await?;
    worker.obstruct(&ca_id, None);
    let unusable = |flaw| Issue::about(&ca_id, IssueCode::InvalidInput, format!("it cannot sign, since {flaw}"));
    let authority = ca.as_ref().map(|ca| authority(ca, serving)).transpose().map_err(unusable)?;
    if authority.is_none() {
        worker.leave_unchecked(&ca_id);
    }
    let issued = certify(authority.as_ref(), &serving.names, now(), session.options.credential_lifetime);
    let issued =
        issued.map_err(|error| Issue::about(id, IssueCode::InvalidObject, format!("cannot be signed: {error}")))?;
    Ok((issued, basis_in(&ca.unwrap_or_default(), serving)))
}
