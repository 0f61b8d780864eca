//! A namespace's objects, again whenever one changes.

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use serde_json::Value;

use super::{Holdings, Hub, as_json, not_a_hub};
use crate::Error;
use crate::api::Kind;

type Heard = (Kind, watcher::Result<Event<DynamicObject>>);

/// Where a namespace's objects are kept, whole or in part.
pub trait Shelf: Default {
    fn put(&mut self, kind: Kind, object: Value);
    fn remove(&mut self, kind: Kind, name: &str);
    fn clear(&mut self, kind: Kind);
}

pub struct Follower<S = Holdings> {
    events: BoxStream<'static, Heard>,
    shelf: S,
    /// The kinds that are being listed, and so are not whole.
    listing: Vec<Kind>,
    has_answered: bool,
    is_away: bool,
    /// How many lists or watches in a row may fail to start. With none, any number.
    patience: Option<usize>,
    failures: usize,
    tell: Option<fn(&str)>,
}

impl Hub {
    pub fn follow(&self, kinds: &[Kind]) -> Follower {
        self.follow_into(kinds)
    }

    pub(super) fn follow_into<S: Shelf>(&self, kinds: &[Kind]) -> Follower<S> {
        let watch = |&kind: &Kind| {
            let events =
                watcher::watcher(self.api(kind), crate::api::watching()).backoff(crate::api::Pauses::default());
            events.map(move |event| (kind, event)).boxed()
        };
        let events = stream::select_all(kinds.iter().map(watch)).boxed();
        Follower {
            events,
            shelf: S::default(),
            listing: kinds.to_vec(),
            has_answered: false,
            is_away: false,
            patience: None,
            failures: 0,
            tell: self.tell,
        }
    }
}

impl<S: Shelf> Follower<S> {
    /// For a caller that must not go on with what may be out of date: it gives up on a hub that is away.
    #[must_use]
    pub fn impatient(self) -> Self {
        Self { patience: Some(3), ..self }
    }

    /// The first answer comes at once. After it, a hub that is away is waited for.
    pub async fn next(&mut self) -> Result<&mut S, Error> {
        while let Some(heard) = self.events.next().await {
            self.take(heard)?;
            while let Some(Some(heard)) = self.events.next().now_or_never() {
                self.take(heard)?;
            }
            if self.listing.is_empty() {
                break;
            }
        }
        self.has_answered = true;
        Ok(&mut self.shelf)
    }

    fn take(&mut self, (kind, event): Heard) -> Result<(), Error> {
        let is_away = matches!(event, Err(watcher::Error::InitialListFailed(_) | watcher::Error::WatchStartFailed(_)));
        self.failures = if event.is_ok() { 0 } else { self.failures + usize::from(is_away) };
        if let Some(tell) = self.tell.filter(|_| self.has_answered && (is_away || event.is_ok()))
            && std::mem::replace(&mut self.is_away, is_away) != is_away
        {
            tell(if is_away { "The hub does not answer; waiting for it." } else { "The hub answers again." });
        }
        match event {
            Ok(Event::Init) => {
                self.shelf.clear(kind);
                self.listing.push(kind);
            }
            Ok(Event::InitDone) => self.listing.retain(|it| *it != kind),
            Ok(Event::Apply(object) | Event::InitApply(object)) => self.shelf.put(kind, as_json(object)),
            Ok(Event::Delete(object)) => self.shelf.remove(kind, &object.metadata.name.unwrap_or_default()),
            Err(watcher::Error::InitialListFailed(error)) if !self.has_answered => return Err(not_a_hub(error)),
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error))
                if self.patience.is_some_and(|patience| self.failures > patience) =>
            {
                return Err(not_a_hub(error));
            }
            Err(watcher::Error::WatchError(status)) if matches!(status.code, 401 | 403) => {
                return Err(kube::Error::Api(status).into());
            }
            Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) => {
                match Error::from(error) {
                    error if matches!(error.code(), Some(401 | 403)) => return Err(error),
                    _ => {}
                }
            }
            Err(_) => {}
        }
        Ok(())
    }
}
