//! Letting in the agent that an operator has accepted, and no other.

use std::time::Duration;

use fitout_core::digest::Digest;
use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use serde_json::{Value, json};

use super::Member;
use super::mailbox::binding;
use crate::blobs::SHELF;
use crate::mail::{self, ACCOUNT, BODY, HEARTBEAT, JOIN, ORDERS, REPORT, Request, WELCOME};
use crate::{Error, api};

/// An annotation of the agent's account.
const FINGERPRINT: &str = "fitout.dev/fingerprint";
/// An annotation of the welcome: the attempt that it answers.
const ANSWERS: &str = "fitout.dev/answers";
/// The agent replaces it at once.
const FIRST_TOKEN: Duration = Duration::from_secs(600);

pub(super) struct Gate<'a> {
    member: &'a Member,
    /// The UID of the mailbox that has been given its roles.
    furnished: Option<String>,
    /// With the version of the Secret that it was read from.
    request: Option<(String, Option<Request>)>,
}

pub(super) struct Admission {
    /// The fingerprint of the agent that has an account.
    pub agent: Option<Digest>,
    /// That of one which waits to be accepted.
    pub request: Option<Digest>,
}

impl<'a> Gate<'a> {
    pub(super) fn new(member: &'a Member) -> Self {
        Self { member, furnished: None, request: None }
    }

    pub(super) async fn review(&mut self, accepted: Option<&Digest>) -> Result<Admission, Error> {
        if let Some(agent) = self.admitted().filter(|agent| Some(agent) != accepted) {
            let was_its_own = self.read_request().await?.is_some_and(|it| it.fingerprint() == agent);
            self.revoke(was_its_own).await?;
        }
        self.furnish().await?;
        let request = self.read_request().await?;
        if let Some(request) = request.as_ref().filter(|it| Some(&it.fingerprint()) == accepted) {
            self.welcome(request).await?;
        }
        let request = request.map(|it| it.fingerprint()).filter(|it| Some(it) != accepted);
        Ok(Admission { agent: self.admitted(), request })
    }

    fn admitted(&self) -> Option<Digest> {
        let account = self.member.hub().accounts.get(&self.member.mailbox.name, ACCOUNT)?;
        account.annotations.get(FINGERPRINT)?.parse().ok()
    }

    /// An agent creates nothing, so all that it writes to must be there.
    async fn furnish(&mut self) -> Result<(), Error> {
        let (member, hub, mailbox) = (self.member, self.member.hub(), &self.member.mailbox);
        let uid = Some(mailbox.open().await?);
        if self.furnished != uid {
            let rules = [rule("", "secrets", &[JOIN], &["update"]), rule("", "secrets", &[WELCOME], &["get"])];
            mailbox.apply::<Role>(JOIN, json!({"rules": rules})).await?;
            let invitee = mail::invitee(&member.uid);
            mailbox.apply::<RoleBinding>(JOIN, binding(("Role", JOIN), &member.namespace, &invitee)).await?;
            let rules = [
                rule("", "secrets", &[], &["get"]),
                rule("", "secrets", &[ORDERS], &["list", "watch"]),
                rule("", "configmaps", &[REPORT], &["get", "patch"]),
                rule("coordination.k8s.io", "leases", &[HEARTBEAT], &["patch"]),
                rule("", "serviceaccounts/token", &[], &["create"]),
            ];
            mailbox.apply::<Role>(ACCOUNT, json!({"rules": rules})).await?;
            self.furnished = uid;
        }
        mailbox.provide::<Secret>(&hub.secrets, JOIN, json!({})).await?;
        mailbox.provide::<ConfigMap>(&hub.config_maps, REPORT, json!({})).await?;
        mailbox.provide::<Lease>(&hub.heartbeats, HEARTBEAT, json!({})).await.map(drop)
    }

    async fn read_request(&mut self) -> Result<Option<Request>, Error> {
        let mailbox = &self.member.mailbox;
        let Some(known) = self.member.hub().secrets.get(&mailbox.name, JOIN) else { return Ok(None) };
        if self.request.as_ref().is_none_or(|(version, _)| *version != known.resource_version) {
            let body = mailbox.api::<Secret>().get_opt(JOIN).await?.and_then(|secret| mail::body_of(secret.data));
            let request = body.and_then(|body| mail::unpack(JOIN, &body).ok());
            self.request = Some((known.resource_version.clone(), request));
        }
        Ok(self.request.as_ref().and_then(|(_, request)| request.clone()))
    }

    async fn welcome(&self, request: &Request) -> Result<(), Error> {
        let (hub, mailbox) = (self.member.hub(), &self.member.mailbox);
        let welcome = hub.secrets.get(&mailbox.name, WELCOME);
        if welcome.is_some_and(|it| it.annotations.get(ANSWERS).is_some_and(|it| it == request.attempt.as_str())) {
            return Ok(());
        }
        let account = json!({"metadata": {"annotations": {FINGERPRINT: request.fingerprint()}}});
        mailbox.provide::<ServiceAccount>(&hub.accounts, ACCOUNT, account).await?;
        mailbox.apply::<RoleBinding>(ACCOUNT, binding(("Role", ACCOUNT), &mailbox.name, ACCOUNT)).await?;
        let token = api::token(&hub.client, &mailbox.name, ACCOUNT, FIRST_TOKEN).await?;
        let sealed = request.seal(&token.text).ok_or_else(|| std::io::Error::other("the token cannot be sealed"))?;
        let body = json!({"metadata": {"annotations": {ANSWERS: request.attempt}}, "data": {BODY: ByteString(sealed)}});
        hub.secrets.written(mailbox.apply::<Secret>(WELCOME, body).await?);
        Ok(())
    }

    /// Its rights go first. Its account goes last, so that what is cut short is taken up again.
    pub(super) async fn revoke(&self, with_request: bool) -> Result<(), Error> {
        let (hub, mailbox) = (self.member.hub(), &self.member.mailbox);
        mailbox.remove::<RoleBinding>(None, ACCOUNT).await?;
        for addon in self.member.addons_with_accounts() {
            self.member.end_account(&addon).await?;
        }
        for (name, secret) in hub.secrets.within(&mailbox.name) {
            if secret.labels.contains_key(SHELF)
                || [ORDERS, WELCOME].contains(&&*name)
                || (with_request && name == JOIN)
            {
                mailbox.remove::<Secret>(Some(&hub.secrets), &name).await?;
            }
        }
        mailbox.remove::<ConfigMap>(Some(&hub.config_maps), REPORT).await?;
        mailbox.remove::<ServiceAccount>(Some(&hub.accounts), ACCOUNT).await?;
        tracing::info!(cluster = self.member.station.title(), "its agent has been revoked");
        Ok(())
    }
}

fn rule(group: &str, resource: &str, names: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs})
}
