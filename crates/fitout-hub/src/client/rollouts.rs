//! Following Addons as the hub works on them, and giving orders to their rollouts.

use std::collections::BTreeMap;

use fitout_core::fleet::{AddonStatus, ORDER, Order, PAUSED};
use fitout_core::json::Lenient;
use fitout_core::survey::{Outlook, Standing};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::{AT_ONCE, Action, Holdings, Hub, Rehearsal, STACK, annotation, is_leaving, name_of, part, token};
use crate::Error;
use crate::api::Kind;

pub(super) fn standing_of(addon: &Value) -> Standing {
    let status: AddonStatus = part(&addon["status"]);
    Standing {
        name: name_of(addon).to_owned(),
        stack: annotation(addon, STACK).map(str::to_owned),
        is_current: status.observed_generation >= addon["metadata"]["generation"].count(),
        is_paused: annotation(addon, PAUSED) == Some("true"),
        is_leaving: is_leaving(addon),
        status,
    }
}

impl Holdings {
    pub fn standings(&self, name: Option<&str>) -> Vec<Standing> {
        self.of(Kind::Addon)
            .values()
            .filter(|it| name.is_none_or(|name| name_of(it) == name))
            .map(standing_of)
            .collect()
    }
}

impl Hub {
    pub async fn standing(&self, name: &str) -> Result<Standing, Error> {
        Ok(standing_of(&self.named(Kind::Addon, name).await?))
    }

    /// Returns how it stood before.
    pub async fn pause(&self, name: &str) -> Result<Standing, Error> {
        let before = self.standing(name).await?;
        if !before.is_paused {
            self.annotate(Kind::Addon, name, json!({PAUSED: "true"})).await?;
        }
        Ok(before)
    }

    /// Returns how it stands once the hub has carried the order out, or nothing if the Addon has gone.
    pub async fn order(&self, before: &Standing, order: Order) -> Result<Option<Standing>, Error> {
        // Lifting a pause must not also excuse the clusters that have failed.
        let word = if order == Order::Resume && before.is_paused { Order::SYNC } else { order.word() };
        let (name, text) = (&before.name, format!("{word}/{}", token()));
        let annotations =
            if order == Order::Resume { json!({ORDER: text, PAUSED: null}) } else { json!({ORDER: text}) };
        self.annotate(Kind::Addon, name, annotations).await?;
        let mut follower = self.follow(&[Kind::Addon]);
        loop {
            let standing = follower.next().await?.of(Kind::Addon).get(name).map(standing_of);
            if standing.as_ref().is_none_or(|it| it.status.rollout.last_order.as_ref() == Some(&text)) {
                return Ok(standing);
            }
        }
    }

    /// Tells `hear` how a push's Addons stand, until all at once are ready, stalled or gone.
    pub async fn await_push(
        &self,
        pushed: &Rehearsal,
        mut hear: impl FnMut(&[Standing]),
    ) -> Result<Vec<Standing>, Error> {
        let (addons, others): (Vec<_>, Vec<_>) = pushed.changes.iter().partition(|change| change.kind == Kind::Addon);
        // An Addon's generation does not tell whether its status has caught up with a config, entry or Cluster.
        let is_indirect = others.iter().any(|change| change.action != Action::None);
        let unmoved = addons.iter().filter(|change| is_indirect && change.action == Action::None);
        let sync = format!("{}/{}", Order::SYNC, token());
        let asks = stream::iter(unmoved).map(|change| self.annotate(Kind::Addon, &change.name, json!({ORDER: sync})));
        asks.buffer_unordered(AT_ONCE).try_for_each(async |_| Ok(())).await?;
        let mut follower = self.follow(&[Kind::Addon]);
        loop {
            let all: &BTreeMap<_, _> = follower.next().await?.of(Kind::Addon);
            let standing = |addon: &Value| {
                let mut standing = standing_of(addon);
                let is_unheard = annotation(addon, ORDER) == Some(&sync)
                    && standing.status.rollout.last_order.as_ref() != Some(&sync);
                standing.is_current &= !is_unheard;
                standing
            };
            let standings: Vec<_> = addons.iter().filter_map(|change| all.get(&change.name)).map(standing).collect();
            hear(&standings);
            // What waits for a stalled add-on would wait for good.
            let has_stalled = standings.iter().any(|standing| standing.outlook() == Outlook::Stalled);
            if standings.iter().all(|it| it.outlook() != Outlook::Underway || (has_stalled && it.is_blocked())) {
                return Ok(standings);
            }
        }
    }
}
