//! What a worker that runs on the hub is told.

use std::sync::Arc;

use fitout_core::addon::AddonName;
use fitout_core::fleet::{Installation, InstallationStatus};
use fitout_engine::Hosts;
use fitout_engine::load::SecretData;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::Member;
use super::hosts::Neighbours;
use crate::api::Kind;
use crate::cache::Object;
use crate::hub::AddonObject;
use crate::worker::{Duty, Post, Station};
use crate::{Error, mail};

impl Member {
    pub(super) fn installation(&self, addon: &AddonName) -> Option<Arc<Object<Installation>>> {
        let installation = self.hub().installations.get(&self.namespace, &Installation::name(addon, &self.name));
        installation.filter(|it| it.body.spec.cluster_uid == self.uid)
    }
}

impl Post for Member {
    fn station(&self) -> &Station {
        &self.station
    }

    fn duties(&self) -> Vec<Duty> {
        let installations = self.hub().installations.group(&self.namespace, &self.name);
        let duty = |installation: &Arc<Object<Installation>>| {
            let spec = &installation.body.spec;
            let account = self.hub().accounts.get(&self.mailbox.name, &mail::account_of(&spec.addon));
            Duty {
                addon: spec.addon.clone(),
                uid: installation.uid.clone(),
                generation: installation.generation,
                goal: spec.assignment.goal.clone(),
                suspend: spec.suspend,
                take_over: spec.take_over,
                account: account.map(|account| account.uid.clone()),
            }
        };
        installations.iter().filter(|it| it.body.spec.cluster_uid == self.uid).map(duty).collect()
    }

    fn expects_more(&self) -> bool {
        let is_unplanned = |addon: &AddonObject| addon.body.status.observed_generation == 0 && !addon.is_deleted;
        let unplanned = self.hub().addons.matching(Some(&self.namespace), is_unplanned);
        unplanned.iter().filter_map(|addon| addon.name.parse().ok()).any(|name| self.installation(&name).is_none())
    }

    fn is_suspended(&self) -> bool {
        self.cluster().is_none_or(|cluster| cluster.body.spec["suspend"] == true)
    }

    fn recorded(&self, duty: &Duty) -> Option<InstallationStatus> {
        self.installation(&duty.addon).filter(|it| it.uid == duty.uid).map(|it| it.body.status.clone())
    }

    fn login<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<SecretData>, Error>> {
        self.hub().secret(&self.namespace, name).boxed()
    }

    fn hosts(self: Arc<Self>, is_for_writing: bool) -> Arc<dyn Hosts> {
        Arc::new(Neighbours { member: self, is_for_writing })
    }

    fn tell_of_repair(&self, duty: &Duty, note: String) {
        if let Some(installation) = self.installation(&duty.addon) {
            self.hub().announcer.announce(Kind::Installation, &installation, false, "Repaired", &note);
        }
    }
}
