//! Putting an agent's work in its mailbox.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fitout_core::digest::Digest;
use fitout_core::fleet::Goal;
use fitout_engine::load::SecretData;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use tokio::time::Instant;

use super::Member;
use crate::Error;
use crate::blobs::{DIGEST, Shelf};
use crate::mail::{self, BODY, Orders};
use crate::pacing::Burst;
use crate::worker::{Duty, Post};

/// An annotation of the orders.
const EDITION: &str = "fitout.dev/edition";

pub(super) struct Dispatch<'a> {
    member: &'a Member,
    goals: Vec<Option<Goal>>,
    /// New goals come one by one, and the agent is to get them together.
    burst: Burst,
    /// Each with the version of its Secret.
    logins: BTreeMap<String, (String, SecretData)>,
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(member: &'a Member) -> Self {
        Self { member, goals: Vec::new(), burst: Burst::default(), logins: BTreeMap::new() }
    }

    /// `fetched` are the blobs that the agent has. Returns when to come back, if the orders are being held.
    pub(super) async fn send(
        &mut self,
        agent: &Digest,
        heartbeat: Duration,
        fetched: &BTreeSet<Digest>,
    ) -> Result<Option<Instant>, Error> {
        let (member, hub) = (self.member, self.member.hub());
        let duties = self.look();
        let stocking = duties.iter().map(|duty| stock(member, duty, fetched));
        let (blobs, logins): (Vec<_>, Vec<_>) = try_join_all(stocking.collect::<Vec<_>>()).await?.into_iter().unzip();
        let stocked = self.goals.clone();
        // Now with the accounts that were just made.
        let mut duties = self.look();
        match self.burst.ends_sooner_at(Instant::now()) {
            None if self.goals == stocked => {}
            end => return Ok(Some(end.unwrap_or_else(Instant::now))),
        }
        // An agent that restarts while the hub is away must not take an add-on a second time.
        duties.iter_mut().for_each(|duty| duty.take_over &= !member.recorded(duty).is_some_and(|it| it.owned));
        member.needs.forget_all_but(&duties);
        let orders = Orders {
            agent: agent.clone(),
            hub: member.shard.hub_id().await?.to_owned(),
            heartbeat,
            is_suspended: member.is_suspended(),
            duties,
            blobs: blobs.into_iter().flatten().collect(),
            logins: self.logins(logins.into_iter().flatten().collect()).await?,
        };
        let name = mail::orders(agent);
        let (edition, sent) = (Digest::of(&orders), hub.secrets.get(&member.mailbox.name, &name));
        if sent.is_none_or(|it| it.annotations.get(EDITION).is_none_or(|it| it != edition.as_str())) {
            let body = json!({"metadata": {"annotations": {EDITION: edition}}, "data": {BODY: mail::pack(&orders)?}});
            hub.secrets.written(member.mailbox.apply::<Secret>(&name, body).await?);
        }
        // A copy for each cluster of a fleet would fill the hub's store.
        let is_spare = |blob: Digest| fetched.contains(&blob) || !orders.blobs.contains(&blob);
        for (name, secret) in hub.secrets.within(&member.mailbox.name) {
            if secret.labels.get(DIGEST).and_then(|it| it.parse().ok()).is_some_and(is_spare) {
                member.mailbox.remove::<Secret>(Some(&hub.secrets), &name).await?;
            }
        }
        Ok(None)
    }

    fn look(&mut self) -> Vec<Duty> {
        let duties = self.member.duties();
        let goals: Vec<_> = duties.iter().map(|duty| duty.goal.clone()).collect();
        if std::mem::replace(&mut self.goals, goals) != self.goals {
            self.burst.note(Instant::now());
        }
        duties
    }

    async fn logins(&mut self, names: BTreeSet<String>) -> Result<BTreeMap<String, SecretData>, Error> {
        let (hub, namespace) = (self.member.hub(), &self.member.namespace);
        let version = |name: &str| hub.secrets.get(namespace, name).map(|it| it.resource_version.clone());
        self.logins.retain(|name, (known, _)| names.contains(name) && version(name).as_ref() == Some(known));
        for name in names {
            if let Some(version) = version(&name).filter(|_| !self.logins.contains_key(&name)) {
                self.logins.extend(hub.secret(namespace, &name).await?.map(|data| (name, (version, data))));
            }
        }
        Ok(self.logins.iter().map(|(name, (_, data))| (name.clone(), data.clone())).collect())
    }
}

/// Puts what the duty needs in the mailbox. Returns those blobs, and the name of its login.
async fn stock(
    member: &Member,
    duty: &Duty,
    fetched: &BTreeSet<Digest>,
) -> Result<(Vec<Digest>, Option<String>), Error> {
    let Some(digest) = duty.goal.as_ref().and_then(Goal::digest) else { return Ok(Default::default()) };
    let Some(needs) = member.needs(digest).await? else { return Ok(Default::default()) };
    let (hub, mut blobs) = (member.hub(), Vec::new());
    let shelf = Shelf::Agent.at(&hub.client, &member.mailbox.name);
    for digest in needs.archive.into_iter().chain([digest.clone()]) {
        if fetched.contains(&digest) || hub.secrets.get(&shelf.namespace, &Shelf::Agent.name(&digest, 0)).is_some() {
            blobs.push(digest);
            continue;
        }
        let _turn = member.shard.copies.acquire().await;
        match member.station.store.copy_to(&shelf, &digest).await {
            Ok(true) => blobs.push(digest),
            // The agent says that it is lost, and goes on with the others.
            Ok(false) | Err(Error::Engine(_)) => {}
            Err(error) => return Err(error),
        }
    }
    if needs.hub_access {
        member.provide_account(&duty.addon).await?;
    }
    Ok((blobs, needs.login))
}
