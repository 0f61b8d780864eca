//! Pinning a floating source once for the whole fleet, so that no cluster gets a commit that was not rolled out.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fitout_core::diagnostic::{Cause, Diagnostic};
use fitout_core::lock::{Pin, request_of};
use fitout_engine::load::{Input, Sealed};
use fitout_engine::{Error as Engine, Events};
use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::Inbox;
use super::reading::{KnownAddon, Reading};
use crate::Error;
use crate::hub::Hub;
use crate::pacing::backoff;

/// An Addon's annotation: with each new value, its floating sources are looked up again.
const REFRESH: &str = "fitout.dev/refresh";
const PATIENCE: Duration = Duration::from_secs(300);

/// An Addon's UID, and what it asks for.
type Key = (String, String);
type Answer = (Key, Result<Pin, Vec<Diagnostic>>);

enum Standing {
    Pinned(Pin),
    /// With what went wrong the last time.
    Asking(#[expect(dead_code, reason = "dropping it ends the task")] AbortOnDropHandle<()>, Vec<Diagnostic>),
    /// Until then.
    Failed(Vec<Diagnostic>, Timestamp),
}

pub(super) struct Pinner {
    hub: Arc<Hub>,
    namespace: String,
    inbox: Arc<Inbox>,
    /// Each with its failures so far, and the generation of the Addon that last asked for it.
    all: BTreeMap<Key, (Standing, u32, i64)>,
    refreshes: BTreeMap<String, String>,
    answers: (mpsc::UnboundedSender<Answer>, mpsc::UnboundedReceiver<Answer>),
    edition: u64,
}

impl Pinner {
    pub(super) fn new(hub: &Arc<Hub>, namespace: &str, inbox: &Arc<Inbox>) -> Self {
        let (all, refreshes, answers) = (BTreeMap::new(), BTreeMap::new(), mpsc::unbounded_channel());
        Self {
            hub: hub.clone(),
            namespace: namespace.to_owned(),
            inbox: inbox.clone(),
            all,
            refreshes,
            answers,
            edition: 0,
        }
    }

    /// Grows whenever `hold` would answer differently.
    pub(super) fn edition(&self) -> u64 {
        self.edition
    }

    pub(super) fn catch_up(&mut self, reading: &Reading) {
        let addons = reading.addons.keys().filter_map(|name| self.hub.addons.get(&self.namespace, name));
        let refreshes =
            addons.map(|it| (it.uid.clone(), it.annotations.get(REFRESH).cloned().unwrap_or_default())).collect();
        let mut has_changed = false;
        for (uid, token) in &refreshes {
            has_changed |= self.refreshes.get(uid).is_some_and(|known| known != token);
        }
        self.refreshes = refreshes;
        self.all.retain(|(uid, _), _| self.refreshes.contains_key(uid));
        while let Ok((key, answer)) = self.answers.1.try_recv() {
            let Some((standing, failures, _)) = self.all.get_mut(&key) else { continue };
            let retry_at = Timestamp::now() + backoff(*failures, Duration::from_secs(2), Duration::from_secs(120));
            (*standing, *failures) =
                (answer.map_or_else(|problems| Standing::Failed(problems, retry_at), Standing::Pinned), *failures + 1);
            has_changed = true;
        }
        let is_due = self.retry_at().is_some_and(|at| at <= Timestamp::now());
        self.edition += u64::from(has_changed || is_due);
        // What is no longer asked for must not stay due.
        for (standing, ..) in self.all.values_mut().filter(|_| is_due) {
            if let Standing::Failed(problems, at) = standing
                && *at <= Timestamp::now()
            {
                *standing = Standing::Failed(std::mem::take(problems), Timestamp::MIN);
            }
        }
    }

    pub(super) fn retry_at(&self) -> Option<Timestamp> {
        let due = self
            .all
            .values()
            .filter_map(|(standing, ..)| if let Standing::Failed(_, at) = standing { Some(*at) } else { None });
        due.filter(|at| *at != Timestamp::MIN).min()
    }

    /// What the Addon's status is to remember. Until it has been worked out anew, that is what it has.
    pub(super) fn pins(&self, known: &KnownAddon) -> Option<Vec<Pin>> {
        let (uid, token) = (&known.object.uid, self.refreshes.get(&known.object.uid)?);
        let own = self.all.iter().filter(|((owner, request), (.., generation))| {
            owner == uid && *generation == known.object.generation && request.ends_with(&suffix(token))
        });
        let pins: Vec<_> = own
            .filter_map(
                |(_, (standing, ..))| if let Standing::Pinned(pin) = standing { Some(pin.clone()) } else { None },
            )
            .collect();
        (!pins.is_empty()).then_some(pins)
    }

    /// Makes the input's source exact, or says why it cannot yet. That is then looked up in the background.
    pub(super) fn hold(&mut self, known: &KnownAddon, input: &mut Input, root: &Path) -> Result<(), Error> {
        let Some(request) = request_of(&input.declared.addon.spec.source) else { return Ok(()) };
        let object = &known.object;
        let request = request + &suffix(self.refreshes.get(&object.uid).map_or("", String::as_str));
        let key = (object.uid.clone(), request.clone());
        let recorded =
            || object.body.status.pins.iter().find(|pin| pin.request == request).cloned().map(Standing::Pinned);
        let (standing, failures) = match self.all.remove(&key) {
            Some((Standing::Failed(problems, at), failures, generation))
                if at == Timestamp::MIN || generation != object.generation =>
            {
                (Standing::Asking(self.ask(key.clone(), input.clone(), root), problems), failures)
            }
            Some((standing, failures, _)) => (standing, failures),
            None => (
                recorded().unwrap_or_else(|| Standing::Asking(self.ask(key.clone(), input.clone(), root), Vec::new())),
                0,
            ),
        };
        let outcome = match &standing {
            Standing::Pinned(pin) => {
                input.hold_to(pin);
                Ok(())
            }
            Standing::Asking(_, problems) if problems.is_empty() => {
                Err(Diagnostic::new("its source is being looked up").because(Cause::Dependency).into())
            }
            Standing::Asking(_, problems) | Standing::Failed(problems, _) => {
                Err(Engine::Unavailable(problems.clone()).into())
            }
        };
        self.all.insert(key, (standing, failures, object.generation));
        outcome
    }

    fn ask(&self, key: Key, mut input: Input, root: &Path) -> AbortOnDropHandle<()> {
        let (hub, namespace, inbox, answers) =
            (self.hub.clone(), self.namespace.clone(), self.inbox.clone(), self.answers.0.clone());
        let root = root.to_owned();
        AbortOnDropHandle::new(tokio::spawn(async move {
            let pin = async {
                let login = hub.login(&namespace, &input.declared.addon.spec.source).await?;
                input.base.clone_from(&root);
                input.sealed =
                    Some(Sealed { root, login, hub_values: Default::default(), secrets: Default::default() });
                Ok(input.pin(&hub.options.foundry.workshop(&namespace, Events::new(drop), PATIENCE), &key.1).await?)
            };
            let answer = pin.await.map_err(|error: Error| match error {
                Error::Engine(Engine::Invalid(problems) | Engine::Unavailable(problems)) => problems,
                other => vec![Diagnostic::new(other.to_string())],
            });
            let _ = answers.send((key, answer));
            inbox.wake.notify_one();
        }))
    }
}

fn suffix(token: &str) -> String {
    if token.is_empty() { String::new() } else { format!(" (refresh {token})") }
}
