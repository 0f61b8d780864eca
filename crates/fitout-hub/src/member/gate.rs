//! Letting in the agent that an operator has accepted, and no other.

use std::time::Duration;

use fitout_core::digest::Digest;
use fitout_core::rbac::binding;
use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use serde_json::{Value, json};

use super::Member;
use crate::blobs::SHELF;
use crate::mail::{self, BODY, HEARTBEAT, JOIN, REPORT, Request, WELCOME};
use crate::{Error, api};

/// The agent's Role and its binding.
const ROLE: &str = "agent";
/// Annotations of the agent's account.
const FINGERPRINT: &str = "fitout.dev/fingerprint";
const ID: &str = "fitout.dev/id";
/// Annotations of the welcome: the UID of the invitations' account, and the attempt that it answers.
const INVITATION: &str = "fitout.dev/invitation";
const ANSWERS: &str = "fitout.dev/answers";
/// The agent replaces it at once.
const FIRST_TOKEN: Duration = Duration::from_hours(2);
const LONGEST_REQUEST: usize = 512;

pub(super) struct Gate<'a> {
    member: &'a Member,
    /// The UID of the mailbox in which invitees have been given their rights.
    furnished: Option<String>,
    /// With the version of the Secret that it was read from.
    request: Option<(String, Option<Request>)>,
}

/// An agent that has an account.
pub(super) struct Admitted {
    pub fingerprint: Digest,
    /// The UID of its cluster's `kube-system`.
    pub id: String,
}

impl<'a> Gate<'a> {
    pub(super) fn new(member: &'a Member) -> Self {
        Self { member, furnished: None, request: None }
    }

    /// Returns the fingerprint of an agent that waits to be accepted.
    pub(super) async fn review(&mut self, accepted: Option<&Digest>) -> Result<Option<Digest>, Error> {
        if self.admitted().is_some_and(|agent| Some(&agent.fingerprint) != accepted) {
            self.revoke().await?;
        }
        self.furnish().await?;
        let request = self.read_request().await?;
        if let Some(request) = request.as_ref().filter(|it| Some(&it.fingerprint()) == accepted) {
            self.welcome(request).await?;
        }
        Ok(request.map(|it| it.fingerprint()).filter(|it| Some(it) != accepted && !self.is_answered()))
    }

    pub(super) fn admitted(&self) -> Option<Admitted> {
        self.member.hub().accounts.within(&self.member.mailbox.name).values().find_map(|account| {
            let (fingerprint, id) = (account.annotations.get(FINGERPRINT)?, account.annotations.get(ID)?);
            Some(Admitted { fingerprint: fingerprint.parse().ok()?, id: id.clone() })
        })
    }

    fn invitation(&self) -> String {
        let account = self.member.hub().accounts.get(&self.member.namespace, &mail::invitee(&self.member.uid));
        account.map(|account| account.uid.clone()).unwrap_or_default()
    }

    fn noted(&self, key: &str) -> Option<String> {
        self.member.hub().secrets.get(&self.member.mailbox.name, WELCOME)?.annotations.get(key).cloned()
    }

    /// A request is answered once, so that of an agent which was revoked does not wait for another turn.
    fn is_answered(&self) -> bool {
        let request = self.request.as_ref().and_then(|(_, request)| request.as_ref());
        request.is_some_and(|request| self.noted(ANSWERS).as_deref() == Some(request.attempt.as_str()))
    }

    /// An agent creates nothing, so all that it writes to must be there.
    async fn furnish(&mut self) -> Result<(), Error> {
        let (member, hub, mailbox) = (self.member, self.member.hub(), &self.member.mailbox);
        let (uid, invitation) = (Some(mailbox.open().await?), self.invitation());
        // What an earlier invitation has asked for ends with it.
        let is_new = self.noted(INVITATION).as_ref() != Some(&invitation);
        if self.furnished != uid || is_new {
            let rules = [rule("", "secrets", &[JOIN], &["update"]), rule("", "secrets", &[WELCOME], &["get"])];
            mailbox.apply::<Role>(JOIN, json!({"rules": rules})).await?;
            let invitee = mail::invitee(&member.uid);
            mailbox.apply::<RoleBinding>(JOIN, binding(("Role", JOIN), &member.namespace, &invitee)).await?;
            self.furnished = uid;
        }
        if is_new {
            mailbox.remove::<Secret>(Some(&hub.secrets), JOIN).await?;
            let blank = json!({"metadata": {"annotations": {INVITATION: invitation}}});
            hub.secrets.written(mailbox.apply::<Secret>(WELCOME, blank).await?);
        }
        mailbox.provide::<Secret>(&hub.secrets, JOIN, json!({})).await?;
        mailbox.provide::<ConfigMap>(&hub.config_maps, REPORT, json!({})).await?;
        mailbox.provide::<Lease>(&hub.heartbeats, HEARTBEAT, json!({})).await.map(drop)
    }

    async fn read_request(&mut self) -> Result<Option<Request>, Error> {
        let mailbox = &self.member.mailbox;
        let version = self.member.hub().secrets.get(&mailbox.name, JOIN).map(|it| it.resource_version.clone());
        let version = version.unwrap_or_default();
        if self.request.as_ref().is_none_or(|(known, _)| *known != version) {
            let body = mailbox.api::<Secret>().get_opt(JOIN).await?.and_then(|secret| mail::body_of(secret.data));
            let request = body.filter(|it| it.len() <= LONGEST_REQUEST).and_then(|it| mail::unpack(JOIN, &it).ok());
            self.request = Some((version, request.filter(|it: &Request| it.id.len() <= LONGEST_REQUEST)));
        }
        Ok(self.request.as_ref().and_then(|(_, request)| request.clone()))
    }

    async fn welcome(&self, request: &Request) -> Result<(), Error> {
        if self.is_answered() {
            return Ok(());
        }
        let (hub, mailbox, fingerprint) = (self.member.hub(), &self.member.mailbox, request.fingerprint());
        let (account, annotations) = (mail::account(&fingerprint), json!({FINGERPRINT: fingerprint, ID: request.id}));
        mailbox
            .provide::<ServiceAccount>(&hub.accounts, &account, json!({"metadata": {"annotations": annotations}}))
            .await?;
        let rules = [
            rule("", "secrets", &[], &["get"]),
            rule("", "secrets", &[&mail::orders(&fingerprint)], &["list", "watch"]),
            rule("", "configmaps", &[REPORT], &["get", "patch"]),
            rule("coordination.k8s.io", "leases", &[HEARTBEAT], &["patch"]),
            rule("", "serviceaccounts/token", &[], &["create"]),
        ];
        mailbox.apply::<Role>(ROLE, json!({"rules": rules})).await?;
        mailbox.apply::<RoleBinding>(ROLE, binding(("Role", ROLE), &mailbox.name, &account)).await?;
        let token = api::token(&hub.client, &mailbox.name, &account, FIRST_TOKEN).await?;
        let sealed = request.seal(&token.text).ok_or_else(|| std::io::Error::other("the token cannot be sealed"))?;
        let annotations = json!({INVITATION: self.invitation(), ANSWERS: request.attempt});
        let body = json!({"metadata": {"annotations": annotations}, "data": {BODY: ByteString(sealed)}});
        hub.secrets.written(mailbox.apply::<Secret>(WELCOME, body).await?);
        Ok(())
    }

    /// Of the agent that has an account, if there is one. Its rights go first. Its account goes last, so that what
    /// is cut short is taken up again.
    pub(super) async fn revoke(&self) -> Result<(), Error> {
        let Some(Admitted { fingerprint, .. }) = self.admitted() else { return Ok(()) };
        let (hub, mailbox) = (self.member.hub(), &self.member.mailbox);
        mailbox.open().await?;
        mailbox.remove::<RoleBinding>(None, ROLE).await?;
        // It could make tokens for every account here.
        mailbox.remove::<ServiceAccount>(None, "default").await?;
        for addon in self.member.addons_with_accounts() {
            self.member.end_account(&addon).await?;
        }
        for (name, secret) in hub.secrets.within(&mailbox.name) {
            if secret.labels.contains_key(SHELF) || name == mail::orders(&fingerprint) {
                mailbox.remove::<Secret>(Some(&hub.secrets), &name).await?;
            }
        }
        mailbox.remove::<ConfigMap>(Some(&hub.config_maps), REPORT).await?;
        mailbox.remove::<ServiceAccount>(Some(&hub.accounts), &mail::account(&fingerprint)).await?;
        tracing::info!(cluster = self.member.station.title(), "its agent has been revoked");
        Ok(())
    }
}

fn rule(group: &str, resource: &str, names: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs})
}
