//! The accounts that a cluster's add-ons have on the hub.

use fitout_core::addon::AddonName;
use fitout_core::fleet::{Goal, Progress};
use fitout_core::marks;
use fitout_core::rbac::binding;
use fitout_engine::{HubAccount, HubAccounts, server_of};
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use serde_json::json;

use super::Member;
use crate::mail::account_of;
use crate::worker::CREDENTIAL_LIFETIME;
use crate::{Error, api};

impl Member {
    /// Returns its UID. It may do what the hub's operator has put in the ClusterRole, and only in the mailbox.
    pub(super) async fn provide_account(&self, addon: &AddonName) -> Result<String, Error> {
        let (mailbox, accounts, name) = (&self.mailbox, &self.hub().accounts, account_of(addon));
        if accounts.get(&mailbox.name, &name).is_none() {
            mailbox.open().await?;
            let role = format!("fitout:addons:{addon}");
            mailbox.apply::<RoleBinding>(&name, binding(("ClusterRole", &role), &mailbox.name, &name)).await?;
        }
        let body = json!({"metadata": {"labels": {marks::ADDON: addon}}});
        Ok(mailbox.provide::<ServiceAccount>(accounts, &name, body).await?.uid.clone())
    }

    pub(super) fn addons_with_accounts(&self) -> Vec<AddonName> {
        let accounts = self.hub().accounts.within(&self.mailbox.name);
        accounts.values().filter_map(|account| account.labels.get(marks::ADDON)?.parse().ok()).collect()
    }

    pub(super) async fn end_account(&self, addon: &AddonName) -> Result<(), Error> {
        let name = account_of(addon);
        self.mailbox.remove::<RoleBinding>(None, &name).await?;
        self.mailbox.remove::<ServiceAccount>(Some(&self.hub().accounts), &name).await
    }

    /// An account lasts for as long as a pod of the revision that asked for it may run.
    pub(super) async fn end_spare_accounts(&self) -> Result<(), Error> {
        for addon in self.addons_with_accounts() {
            let is_spare = match self.installation(&addon) {
                None => true,
                Some(installation) => {
                    let goal = installation.body.spec.assignment.goal.as_ref();
                    let is_reached = installation.body.status.progress_towards(goal) == Progress::Reached;
                    match goal.and_then(Goal::digest).filter(|_| is_reached) {
                        Some(digest) => self.needs(digest).await?.is_some_and(|needs| !needs.hub_access),
                        None => false,
                    }
                }
            };
            if is_spare {
                self.end_account(&addon).await?;
            }
        }
        Ok(())
    }
}

impl HubAccounts for Member {
    fn account<'a>(&'a self, addon: &'a AddonName) -> BoxFuture<'a, Result<HubAccount, String>> {
        async move {
            let options = &self.hub().options;
            let trust = options.access.config().await.map_err(|error| error.to_string())?;
            let own = self.cluster().filter(|it| self.hub().is_own(it)).map(|_| server_of(&trust));
            let server = options.server.clone().or(own);
            let server = server.ok_or("the hub does not know by what address clusters reach it; give it --server")?;
            let uid = self.provide_account(addon).await.map_err(|error| error.to_string())?;
            Ok(HubAccount { uid, namespace: self.mailbox.name.clone(), server, trust })
        }
        .boxed()
    }

    fn token<'a>(&'a self, addon: &'a AddonName) -> BoxFuture<'a, Result<(String, Timestamp), String>> {
        async move {
            let token =
                api::token(&self.hub().client, &self.mailbox.name, &account_of(addon), CREDENTIAL_LIFETIME).await;
            token.map(|token| (token.text, token.expires_at)).map_err(|error| error.to_string())
        }
        .boxed()
    }
}
