//! What a worker that runs in an agent is told.

use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::diagnostic::Diagnostic;
use fitout_core::fleet::AGENT;
use fitout_core::hosting::Host;
use fitout_engine::load::SecretData;
use fitout_engine::{Access, Hosts, HubAccount, HubAccounts, Work, server_of};
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use jiff::Timestamp;

use super::engagement::Engagement;
use super::uplink::promptly;
use crate::mail::account_of;
use crate::worker::{CREDENTIAL_LIFETIME, Duty, Post, Station};
use crate::{Error, api};

impl Post for Engagement {
    fn station(&self) -> &Station {
        &self.station
    }

    fn duties(&self) -> Vec<Duty> {
        self.orders.borrow().as_ref().map(|orders| orders.duties.clone()).unwrap_or_default()
    }

    fn is_suspended(&self) -> bool {
        self.orders.borrow().as_ref().is_none_or(|orders| orders.is_suspended)
    }

    fn login<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<SecretData>, Error>> {
        ready(Ok(self.orders.borrow().as_ref().and_then(|orders| orders.logins.get(name).cloned()))).boxed()
    }

    fn hosts(self: Arc<Self>, _: bool) -> Arc<dyn Hosts> {
        self
    }

    fn tell_of_repair(&self, duty: &Duty, mut note: String) {
        tracing::info!(addon = duty.addon.as_str(), reason = "Repaired", "{note}");
        note.truncate(note.floor_char_boundary(1000));
        let duties = self.duties();
        self.repairs.send_modify(|repairs| {
            repairs.retain(|addon, _| duties.iter().any(|duty| duty.addon == *addon));
            repairs.insert(duty.addon.clone(), (Timestamp::now(), note));
        });
    }

    fn is_itself(&self, addon: &AddonName) -> bool {
        addon.as_str() == AGENT
    }

    /// An agent that removed itself could not finish, nor say so.
    fn keeps(&self, addon: &AddonName) -> bool {
        self.is_itself(addon) || self.options.keep.contains(addon)
    }

    /// The old copy of an add-on goes before the new one comes, and nobody would be left to bring that.
    fn admit(&self, work: &Work) -> Result<(), Diagnostic> {
        let here = self.options.hosted_on.as_ref().map(|(name, _)| name.as_str());
        if !self.is_itself(work.addon.name()) || work.addon.setting.host_name() == here {
            return Ok(());
        }
        let hint = format!("run `fitout cluster invite {}` and `fitout agent install` again", self.station.name);
        Err(Diagnostic::new("an agent cannot move itself to another cluster").hint(hint))
    }
}

impl Hosts for Engagement {
    fn access<'a>(&'a self, host: &'a Host) -> BoxFuture<'a, Result<Access, String>> {
        let own = self.options.hosted_on.as_ref().filter(|(name, _)| *name == host.name);
        let lack = || "an agent reaches only the hosting cluster that it runs on itself".to_owned();
        ready(own.map(|(_, access)| access.clone()).ok_or_else(lack)).boxed()
    }

    fn checks_identity(&self) -> bool {
        true
    }
}

impl HubAccounts for Engagement {
    fn account<'a>(&'a self, addon: &'a AddonName) -> BoxFuture<'a, Result<HubAccount, String>> {
        let uid = self.duties().into_iter().find(|duty| duty.addon == *addon).and_then(|duty| duty.account);
        let uplink = self.uplink.borrow().clone();
        let account = |uid| HubAccount {
            uid,
            namespace: uplink.mailbox,
            server: server_of(&uplink.config),
            trust: uplink.config,
        };
        ready(uid.map(account).ok_or_else(|| "the hub has made no account for it".to_owned())).boxed()
    }

    fn token<'a>(&'a self, addon: &'a AddonName) -> BoxFuture<'a, Result<(String, Timestamp), String>> {
        let uplink = self.uplink.borrow().clone();
        async move {
            let token =
                promptly(api::token(&uplink.client, &uplink.mailbox, &account_of(addon), CREDENTIAL_LIFETIME)).await;
            token.map(|token| (token.text, token.expires_at)).map_err(|error| error.to_string())
        }
        .boxed()
    }
}
