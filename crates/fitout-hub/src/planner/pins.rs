//! Pinning a floating source once for the whole fleet, so that no cluster gets a commit that was not rolled out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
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

struct Lookup {
    /// What is asked, with the folder that it may read.
    question: (Input, PathBuf),
    /// That of the Addon when it last asked.
    generation: i64,
    /// Absent until the first has come.
    answer: Option<Result<Pin, Vec<Diagnostic>>>,
    failures: u32,
    retry_at: Option<Timestamp>,
    #[expect(dead_code, reason = "dropping it ends the task")]
    task: Option<AbortOnDropHandle<()>>,
}

pub(super) struct Pinner {
    hub: Arc<Hub>,
    namespace: String,
    inbox: Arc<Inbox>,
    all: BTreeMap<Key, Lookup>,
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
        let generations: BTreeMap<_, _> =
            reading.addons.values().map(|it| (&it.object.uid, it.object.generation)).collect();
        // After an edit, what has not been found is asked anew, if at all.
        let holds = |it: &Lookup, generation| it.generation == generation || matches!(it.answer, Some(Ok(_)));
        self.all.retain(|(uid, _), it| generations.get(uid).is_some_and(|generation| holds(it, *generation)));
        while let Ok((key, answer)) = self.answers.1.try_recv() {
            let Some(lookup) = self.all.get_mut(&key) else { continue };
            let pause = backoff(lookup.failures, Duration::from_secs(2), Duration::from_secs(120));
            (lookup.retry_at, lookup.failures) =
                (answer.is_err().then(|| Timestamp::now() + pause), lookup.failures + 1);
            has_changed |= lookup.answer.replace(answer) != lookup.answer;
        }
        self.edition += u64::from(has_changed);
        let now = Timestamp::now();
        let due: Vec<_> = self.all.extract_if(.., |_, it| it.retry_at.is_some_and(|at| at <= now)).collect();
        for (key, lookup) in due {
            let task = Some(self.ask(key.clone(), lookup.question.clone()));
            self.all.insert(key, Lookup { task, retry_at: None, ..lookup });
        }
    }

    pub(super) fn retry_at(&self) -> Option<Timestamp> {
        self.all.values().filter_map(|lookup| lookup.retry_at).min()
    }

    /// What the Addon's status is to remember. Until it has been worked out anew, that is what it has.
    pub(super) fn pins(&self, known: &KnownAddon) -> Option<Vec<Pin>> {
        let (uid, token) = (&known.object.uid, self.refreshes.get(&known.object.uid)?);
        let own = self.all.iter().filter(|((owner, request), lookup)| {
            owner == uid && lookup.generation == known.object.generation && request.ends_with(&suffix(token))
        });
        let pins: Vec<_> = own.filter_map(|(_, lookup)| lookup.answer.clone()?.ok()).collect();
        (!pins.is_empty()).then_some(pins)
    }

    /// Makes the input's source exact, or says why it cannot yet. That is then looked up in the background.
    pub(super) fn hold(&mut self, known: &KnownAddon, input: &mut Input, root: &Path) -> Result<(), Error> {
        let Some(request) = request_of(&input.declared.addon.spec.source) else { return Ok(()) };
        let object = &known.object;
        let request = request + &suffix(self.refreshes.get(&object.uid).map_or("", String::as_str));
        let key = (object.uid.clone(), request.clone());
        let lookup = self.all.remove(&key).unwrap_or_else(|| {
            let question = (input.clone(), root.to_owned());
            let answer = object.body.status.pins.iter().find(|pin| pin.request == request).cloned().map(Ok);
            let task = answer.is_none().then(|| self.ask(key.clone(), question.clone()));
            Lookup { question, generation: 0, answer, failures: 0, retry_at: None, task }
        });
        let lookup = self.all.entry(key).or_insert(Lookup { generation: object.generation, ..lookup });
        match &lookup.answer {
            Some(Ok(pin)) => input.hold_to(pin),
            Some(Err(problems)) => return Err(Engine::Unavailable(problems.clone()).into()),
            None => return Err(Diagnostic::new("its source is being looked up").because(Cause::Dependency).into()),
        }
        Ok(())
    }

    fn ask(&self, key: Key, (mut input, root): (Input, PathBuf)) -> AbortOnDropHandle<()> {
        let (hub, namespace, inbox, answers) =
            (self.hub.clone(), self.namespace.clone(), self.inbox.clone(), self.answers.0.clone());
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
