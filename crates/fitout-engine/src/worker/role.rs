//! Waiting for the IAM role that ACK makes for an add-on.

use fitout_core::eks::PodRole;
use fitout_core::identity::{ROLE_API, RoleState};
use fitout_core::issue::{Issue, IssueCode};
use fitout_core::object::{ApiName, ObjectId};
use fitout_core::record::State;

use super::{Failure, Worker};
use crate::cluster::{Backoff, Query, Store, View, call, found};
use crate::prepare::Candidate;

pub(crate) fn role_collection(role: &ObjectId) -> String {
    call::beside(&format!("/apis/{}", ROLE_API.0), "roles", role)
}

impl Worker {
    /// Waits until each Role that the candidate refers to is synced and has an ARN. An add-on that runs
    /// as it should has no change to hold back.
    pub(crate) async fn await_roles(&self, candidate: &Candidate, state: &State) -> Result<(), Failure> {
        let (addon, is_current) = (&candidate.snapshot.addon, candidate.is_current(state));
        let own = candidate.job.as_ref().and_then(|job| job.role_id());
        let own = own.map(|id| (id, is_current && candidate.snapshot.rendering.configured.role.is_some()));
        let mut roles = Vec::from_iter(own);
        for association in addon.spec.pod_identity_associations.iter().flatten() {
            if let PodRole::Ref(reference) = &association.role {
                roles.push((reference.id(addon.namespace()), is_current));
            }
        }
        for (id, is_assigned) in roles {
            if self.session.is_sandbox() {
                self.leave_unchecked(&id);
            } else if !is_assigned {
                self.await_role(&id).await?;
            }
        }
        Ok(())
    }

    async fn await_role(&self, id: &ObjectId) -> Result<(), Failure> {
        let issue = |code, text: &str, hint: &str| Issue::about(id, code, text).hint(hint.to_owned());
        let api = ApiName { api_version: ROLE_API.0.to_owned(), kind: Some(ROLE_API.1.to_owned()) };
        if !self.session.home.discovery.apis().serves(&api) {
            let hint = "install ACK's IAM controller, or set `serviceAccountRoleARN` instead";
            self.obstruct(id, Some(issue(IssueCode::K8sResourceNotFound, &format!("{api} is not served yet"), hint)));
            self.session.home.discovery.until_served(&api).await?;
        }
        let query = || Query::new(role_collection(id), View::Whole).field("metadata.name", &id.name);
        let mut backoff = Backoff::default();
        // A new kind reaches the API servers one by one.
        let store = loop {
            match found(Store::open(&self.session.home.cluster, query()).await)? {
                Some(store) => break store,
                None => backoff.pause().await,
            }
        };
        let namespace = id.namespace.as_deref().unwrap_or_default();
        let look = format!("see `kubectl describe roles.{} {} -n {namespace}`", id.kind.group, id.name);
        let settled = store.until(|listing| {
            let role = listing.iter().next().map(|live| live.value());
            let hint = if role.is_some() { &look } else { "create it, or correct `serviceAccountRoleRef`" };
            match RoleState::of(role.as_ref()) {
                RoleState::Ready => return Some(Ok(())),
                RoleState::Terminal(reason) => {
                    let text = format!("ACK has given up on it: {reason}");
                    return Some(Err(issue(IssueCode::DependencyNotReady, &text, hint)));
                }
                RoleState::Pending(text) => self.obstruct(id, Some(issue(IssueCode::DependencyNotReady, &text, hint))),
            }
            None
        });
        settled.await??;
        self.obstruct(id, None);
        Ok(())
    }
}
